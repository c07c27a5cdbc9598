import dripline.Dripline;
import dripline.Dripline.Option;
import dripline.Op;
import java.io.File;
import java.io.IOException;
import java.lang.management.ManagementFactory;
import java.math.BigInteger;
import java.net.URL;
import java.net.URLClassLoader;
import java.nio.ByteBuffer;
import java.nio.file.Files;
import java.nio.file.Paths;
import java.security.MessageDigest;
import java.time.ZonedDateTime;
import java.util.Map;
import java.util.TreeMap;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.TimeUnit;
import java.util.zip.Inflater;

/** Uses dripline.jar. Each assertion prints its name and its outcome on one line. */
public class Asserting {
    static Object kept;

    static void attempt(String name, Dripline.Block<Exception> block, Option... options) {
        String outcome = "passed";
        try {
            Dripline.assertNoLeaks(block, options);
        } catch (AssertionError | Exception failure) {
            outcome = failure.toString().replace('\n', '|');
        }
        System.out.println(name + ": " + outcome);
    }

    static void keep() {
        kept = new Inflater(); // @kept
    }

    static void drop() {
        new Inflater(); // @dropped
        System.gc();
    }

    static void onAnotherThread() throws InterruptedException {
        Thread thread = new Thread(Asserting::keep);
        thread.start();
        thread.join();
    }

    /** Has the JVM load classes, compile, start threads, collect, and fill the JDK's caches. */
    static void work() throws Exception {
        Map<String, Integer> counts = new TreeMap<>();
        for (int number = 0; number < 30_000; number++) {
            counts.merge(String.format("%x", number % 999).replaceAll("a+", "b"), 1, Integer::sum);
        }
        counts.values().parallelStream().map(BigInteger::valueOf).reduce(BigInteger::add);
        MessageDigest.getInstance("SHA-256").digest(Files.readAllBytes(Paths.get("dripline.jar")));
        ZonedDateTime.now().toString();
        ManagementFactory.getThreadMXBean().dumpAllThreads(false, false);
        Dripline.op("loaded from the jar").close();
        Dripline.class.getResourceAsStream("Op.class").close();
        System.gc();
    }

    static class Table {
        static final long BLOCK = Memory.take(100);
    }

    static class Script {
        static {
            attempt("in an initialiser", Asserting::keep);
        }
    }

    static long lazy;

    static void firstUses() {
        attempt("busy", Asserting::work);
        attempt("initialiser", Table::new);
        attempt("warmed", () -> lazy = lazy == 0 ? Memory.take(100) : lazy, Option.WARM_UP);
        new Script();
    }

    static void assertions() {
        firstUses();
        attempt("dropped buffer", () -> ByteBuffer.allocateDirect(100), Option.ALL_CLOSED);
        Dripline.Block<Exception> buffer = () -> kept = ByteBuffer.allocateDirect(100); // @buffer
        attempt("kept buffer", buffer, Option.ALL_CLOSED);
        attempt("closed", () -> new Inflater().end(), Option.ALL_CLOSED);
        attempt("kept", Asserting::keep);
        attempt("dropped", () -> new Inflater());
        attempt("never closed", Asserting::drop, Option.ALL_CLOSED);
        attempt("other thread", Asserting::onAnotherThread);
        attempt("this thread", Asserting::onAnotherThread, Option.THIS_THREAD);
        attempt("outer", () -> {
            keep();
            attempt("inner", () -> {});
        });
        attempt("thrown", () -> { throw new IOException("own"); });
        Dripline.pause();
        attempt("paused", () -> {});
        Dripline.resume();
    }

    @SuppressWarnings("try")
    static void ops() throws Exception {
        try (Op outer = Dripline.op("outer")) {
            try (Op inner = Dripline.op("innér")) {
                Memory.take(70_001);
                Dripline.op("left open");
            }
            try (Op same = Dripline.op(null)) {
                Memory.take(70_002);
            }
        }
        Memory.take(70_003);
        Dripline.pause();
        Memory.take(70_004);
        System.out.println(Dripline.isTracking());
        Dripline.resume();
        System.out.println(Dripline.isTracking());
        ByteBuffer.allocateDirect(70_016);
        Dripline.snapshot("done");
    }

    /** All wait inside their ops, and there are far more of them than threads to carry them. */
    @SuppressWarnings("try")
    static void virtual() throws Exception {
        ExecutorService pool =
            (ExecutorService) Executors.class.getMethod("newVirtualThreadPerTaskExecutor")
                .invoke(null);
        CountDownLatch inside = new CountDownLatch(100);
        for (int index = 0; index < 100; index++) {
            int number = index;
            pool.submit(() -> {
                try (Op op = Dripline.op("task " + number)) {
                    inside.countDown();
                    inside.await();
                    Memory.take(71_000 + number);
                    Thread.yield();
                }
                return Memory.take(72_000);
            });
        }
        pool.shutdown();
        pool.awaitTermination(1, TimeUnit.HOURS);
    }

    /** As test runners do, with the jar in each loader. */
    static void loaders() throws Exception {
        URL[] path = {new File(".").toURI().toURL(), new File("dripline.jar").toURI().toURL()};
        for (int count = 0; count < 2; count++) {
            try (URLClassLoader loader = new URLClassLoader(path, null)) {
                loader.loadClass("Asserting")
                    .getMethod("main", String[].class)
                    .invoke(null, (Object) new String[] {"one"});
            }
        }
    }

    public static void main(String[] arguments) throws Exception {
        for (String part : arguments) {
            switch (part) {
            case "assertions":
                assertions();
                break;
            case "ops":
                ops();
                break;
            case "virtual":
                virtual();
                break;
            case "loaders":
                loaders();
                break;
            default:
                attempt("one", Asserting::keep);
            }
        }
    }
}
