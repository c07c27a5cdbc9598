import java.nio.charset.StandardCharsets;
import java.util.zip.DataFormatException;
import java.util.zip.Deflater;
import java.util.zip.Inflater;

/** Packs and unpacks many small messages, each with new zlib streams, as a server does. */
public class Zip {
    public static void main(String[] arguments) throws DataFormatException {
        byte[] packed = new byte[1024];
        byte[] unpacked = new byte[1024];
        long total = 0;
        int messages = arguments.length > 0 ? Integer.parseInt(arguments[0]) : 100_000;
        for (int i = 0; i < messages; i++) {
            Deflater deflater = new Deflater();
            deflater.setInput(("{\"message\": " + i + "}").getBytes(StandardCharsets.UTF_8));
            deflater.finish();
            int length = deflater.deflate(packed);
            deflater.end();
            Inflater inflater = new Inflater();
            inflater.setInput(packed, 0, length);
            total += inflater.inflate(unpacked);
            inflater.end();
        }
        System.out.println(total);
    }
}
