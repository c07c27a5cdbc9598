import com.sun.jna.Library;
import com.sun.jna.Native;
import com.sun.jna.Pointer;

/** Jna leaky|mended: takes 50 rows of 4,000 bytes from the C library. */
public class Jna {
    public interface C extends Library {
        Pointer malloc(long bytes);

        void free(Pointer block);
    }

    static void fill(C c, boolean frees) {
        Pointer row = c.malloc(4000); // @row
        row.setLong(0, 1);
        if (frees)
            c.free(row);
    }

    public static void main(String[] args) {
        C c = Native.load("c", C.class);
        for (int i = 0; i < 50; i++)
            fill(c, args[0].equals("mended"));
    }
}
