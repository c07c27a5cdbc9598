import java.nio.ByteBuffer;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Paths;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.ThreadLocalRandom;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.IntConsumer;
import java.util.zip.Inflater;

/**
 * Allocates through JNI for CHURN_SECONDS, while the JVM collects, compiles, deoptimizes, unloads
 * classes and starts threads. Each copy of a plugin leaks one block, of a size that gives its name.
 */
public class Churn {
    static final AtomicInteger LEAKED = new AtomicInteger();
    static String folder;
    static volatile boolean isOver;
    static volatile Object garbage;
    static volatile IntConsumer plugin = size -> {};

    public static native long block(int size);

    public static native void release(long block);

    static native void callBack(Runnable job);

    public static class Plugin000 implements IntConsumer {
        public void accept(int size) {
            long block = block(size);
            if (size < 2000) {
                release(block);
            }
        }
    }

    static class Loader extends ClassLoader {
        IntConsumer copy(int number) throws Exception {
            byte[] bytes = Files.readAllBytes(Paths.get(folder, "Churn$Plugin000.class"));
            String text = new String(bytes, StandardCharsets.ISO_8859_1);
            bytes =
                text.replace("Plugin000", "Plugin" + number).getBytes(StandardCharsets.ISO_8859_1);
            Class<?> type = defineClass(null, bytes, 0, bytes.length);
            return (IntConsumer) type.getConstructor().newInstance();
        }
    }

    static void descend(int depth) {
        if (depth > 0) {
            descend(depth - 1);
            return;
        }
        // The compiler bets on the plugin's class, and loses with each new one.
        plugin.accept(64);
        garbage = new byte[4096];
    }

    static void overflow() {
        release(block(8));
        overflow();
    }

    static void work(int turns) {
        ThreadLocalRandom random = ThreadLocalRandom.current();
        for (int turn = 0; turn < turns && !isOver; turn++) {
            int depth = random.nextInt(40);
            try {
                switch (random.nextInt(500)) {
                case 0:
                    garbage = new Inflater();
                    break;
                case 1:
                    garbage = ByteBuffer.allocateDirect(100);
                    break;
                case 2:
                    callBack(() -> callBack(() -> descend(depth)));
                    break;
                case 3:
                    callBack(() -> { throw new IllegalStateException(); });
                    break;
                default:
                    synchronized (LEAKED) {
                        descend(depth);
                    }
                }
            } catch (IllegalStateException expected) {
                garbage = expected;
            }
        }
    }

    static void briefly(Runnable job) throws InterruptedException {
        Thread thread = new Thread(null, job, "brief", 256 << 10);
        thread.start();
        thread.join();
    }

    public static void main(String[] arguments) throws Exception {
        folder = arguments[0];
        System.load(folder + "/libchurn.so");
        Thread.setDefaultUncaughtExceptionHandler((thread, error) -> {
            if (!(error instanceof StackOverflowError)) {
                error.printStackTrace();
            }
        });
        List<Thread> workers = new ArrayList<>();
        for (int index = 0; index < 2; index++) {
            workers.add(new Thread(() -> work(Integer.MAX_VALUE)));
        }
        workers.forEach(Thread::start);
        long end =
            System.nanoTime() + Long.parseLong(System.getenv("CHURN_SECONDS")) * 1_000_000_000;
        for (int round = 0; round == 0 || System.nanoTime() < end; round++) {
            int number = 100 + round % 900;
            plugin = new Loader().copy(number);
            briefly(() -> work(turns(number)));
            plugin.accept(2000 + number);
            LEAKED.incrementAndGet();
            if (round % 20 == 0) {
                briefly(Churn::overflow);
                System.gc();
            }
        }
        isOver = true;
        for (Thread worker : workers) {
            worker.join();
        }
        System.out.println("leaked " + LEAKED);
    }

    /** Some plugins stay cold, and others get compiled. */
    static int turns(int number) {
        return number % 3 == 0 ? 10 : 10000;
    }
}
