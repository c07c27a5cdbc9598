import java.io.FileOutputStream;
import java.nio.file.Files;
import java.nio.file.Paths;
import java.util.Arrays;
import java.util.Random;
import java.util.concurrent.FutureTask;
import java.util.zip.DataFormatException;
import java.util.zip.Deflater;
import java.util.zip.Inflater;

/**
 * Verifies zlib round trips until SIGTERM, on the main thread and on threads that come and go. It
 * adds a byte to the file `beats` whenever both have done a batch.
 */
public class Busy {
    static void roundTrip(Random random) throws DataFormatException {
        byte[] message = new byte[1 + random.nextInt(4000)];
        for (int index = 0; index < message.length; index++) {
            message[index] = (byte) random.nextInt(16);
        }
        byte[] packed = new byte[message.length + 100];
        Deflater deflater = new Deflater();
        deflater.setInput(message);
        deflater.finish();
        int length = deflater.deflate(packed);
        deflater.end();
        byte[] unpacked = new byte[message.length];
        Inflater inflater = new Inflater();
        inflater.setInput(packed, 0, length);
        int count = inflater.inflate(unpacked);
        inflater.end();
        if (count != message.length || !Arrays.equals(message, unpacked)) {
            throw new IllegalStateException("a message came back changed");
        }
    }

    static Void batch(long seed) throws DataFormatException {
        Random random = new Random(seed);
        for (int turn = 0; turn < 50; turn++) {
            roundTrip(random);
        }
        return null;
    }

    public static void main(String[] arguments) throws Exception {
        Files.write(Paths.get("pid"),
                    Paths.get("/proc/self").toRealPath().getFileName().toString().getBytes());
        try (FileOutputStream beats = new FileOutputStream("beats")) {
            for (long round = 0;; round++) {
                long seed = round;
                FutureTask<Void> other = new FutureTask<>(() -> batch(-seed));
                new Thread(other).start();
                batch(seed);
                other.get();
                beats.write('.');
                Thread.sleep(2);
            }
        }
    }
}
