/** Prints the nanoseconds of a stack of 30 Java frames: first interpreted, then compiled. */
public class Depth {
    /** 0 does nothing, 1 measures dripline, and 2 AsyncGetCallTrace. */
    static native double measure(int what);

    static double descend(int depth, int what) {
        return depth == 0 ? measure(what) : descend(depth - 1, what);
    }

    public static void main(String[] arguments) {
        int what = Integer.parseInt(arguments[0]);
        System.out.println(descend(27, what));
        for (int turn = 0; turn < 100_000; turn++) {
            descend(27, 0);
        }
        System.out.println(descend(27, what));
    }
}
