import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.zip.CRC32;
import java.util.zip.Deflater;

/** Native buffers and zlib in several threads, the JVM's own faults, and a child process. */
public class Work {
    static int depth(int level) {
        return depth(level + 1) + 1;
    }

    static long work(int seed) {
        var sum = new CRC32();
        for (int round = 0; round < 500; round++) {
            var deflater = new Deflater();
            deflater.setInput(("item " + round * seed).repeat(500).getBytes());
            deflater.finish();
            var packed = ByteBuffer.allocateDirect(16384);
            deflater.deflate(packed);
            deflater.end();
            sum.update(packed.flip());
            if (round % 200 == 0)
                System.gc();
        }
        try {
            return depth(0);
        } catch (StackOverflowError expected) {
            return sum.getValue();
        }
    }

    public static void main(String[] arguments) throws Exception {
        var pool = Executors.newFixedThreadPool(4);
        var sums = new ArrayList<Future<Long>>();
        for (int seed : new int[] {1, 2, 3, 4, 5, 6, 7, 8})
            sums.add(pool.submit(() -> work(seed)));
        pool.shutdown();
        var child = new ProcessBuilder("sh", "-c", "echo child; exit 5").inheritIO().start();
        System.out.println(child.waitFor());
        for (var sum : sums)
            System.out.println(sum.get());
    }
}
