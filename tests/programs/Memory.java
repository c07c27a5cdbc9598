/** Native memory, from garbage.c. */
final class Memory {
    static {
        System.load(new java.io.File("libgarbage.so").getAbsolutePath());
    }

    static native long take(int bytes);

    static native void give(long block);

    static native void snapshot();

    static native void signal(int number);
}
