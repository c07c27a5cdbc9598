import java.nio.ByteBuffer;

/** Holds 48 MiB in its heap and 16 MiB outside. */
public class Hoard {
    static final byte[][] KEPT = new byte[48 * 16][];
    static ByteBuffer direct;

    public static void main(String[] arguments) {
        for (int index = 0; index < KEPT.length; index++) {
            KEPT[index] = new byte[64 << 10];
        }
        direct = ByteBuffer.allocateDirect(16 << 20);
    }
}
