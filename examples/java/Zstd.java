import com.github.luben.zstd.ZstdOutputStreamNoFinalizer;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.io.OutputStream;

/** Zstd leaky|mended: compresses 20 messages. */
public class Zstd {
    static byte[] pack(byte[] message, boolean closes) throws IOException {
        ByteArrayOutputStream packed = new ByteArrayOutputStream();
        OutputStream out = new ZstdOutputStreamNoFinalizer(packed, 1); // @stream
        out.write(message);
        out.flush();
        if (closes)
            out.close();
        return packed.toByteArray();
    }

    public static void main(String[] args) throws IOException {
        for (int i = 0; i < 20; i++)
            pack(new byte[1000], args[0].equals("mended"));
    }
}
