import java.io.ByteArrayInputStream;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.util.ArrayList;
import java.util.List;
import java.util.zip.GZIPInputStream;
import java.util.zip.GZIPOutputStream;

/** Gzip kept|dropped|mended: reads 100 compressed messages. */
public class Gzip {
    static final List<InputStream> history = new ArrayList<>();

    static int read(byte[] message, String way) throws IOException {
        InputStream in = new GZIPInputStream(new ByteArrayInputStream(message)); // @stream
        int first = in.read();
        if (way.equals("kept"))
            history.add(in);
        if (way.equals("mended"))
            in.close();
        return first;
    }

    public static void main(String[] args) throws IOException {
        ByteArrayOutputStream message = new ByteArrayOutputStream();
        try (OutputStream out = new GZIPOutputStream(message)) {
            out.write(new byte[100_000]);
        }
        for (int i = 0; i < 100; i++)
            read(message.toByteArray(), args[0]);
    }
}
