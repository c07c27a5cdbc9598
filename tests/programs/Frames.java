import java.io.File;
import java.lang.ref.WeakReference;
import java.lang.reflect.Method;
import java.nio.ByteBuffer;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Paths;
import java.util.function.IntConsumer;

/**
 * Leaks blocks of sizes that nothing else has, from all kinds of frame. For each it prints the size
 * and the stack as the JVM itself has it.
 */
public class Frames {
    static final int FIRST = 70001;
    static final int WARM = 20000;
    static int next = FIRST;
    static Object held;

    static {
        System.load(new File("libframes.so").getAbsolutePath());
    }

    public static native void leak(int size);

    static native void callBack(Runnable job);

    static void expect(int size) throws Exception {
        StringBuilder line = new StringBuilder().append(size);
        StackTraceElement[] frames = new Throwable().getStackTrace();
        for (int index = 1; index < frames.length; index++) {
            StackTraceElement frame = frames[index];
            if (!frame.getClassName().endsWith("AccessorImpl")
                && !frame.getClassName().contains("Accessor")) {
                line.append(' ')
                    .append(frame.getClassName())
                    .append('.')
                    .append(frame.getMethodName());
                line.append(':').append(Math.max(frame.getLineNumber(), 0));
            }
        }
        System.out.write(line.append('\n').toString().getBytes(StandardCharsets.UTF_8));
    }

    static void small(int size) {
        leak(size);
    }

    static synchronized void locked(int size) {
        small(size);
    }

    /** Its lines go backwards, and far, which takes the long form in the JVM's table. */
    static void looping(int size, int other) {
        for (int turn = 0; turn < 1; locked(other)) {
            turn++;
            //
            //
            //
            //
            //
            //
            //
            //
            locked(size);
        }
    }

    static void größe𝑥(long a, long b, long c, long d, long e, long f, long g, int size) {
        small(size);
    }

    static void deep(int depth, int size) {
        if (depth == 0) {
            small(size);
        } else {
            deep(depth - 1, size);
        }
    }

    public static void reflected(int size) {
        small(size);
    }

    static class Shape {
        int sides() {
            return 0;
        }
    }

    /** Loading it voids the code that took `Shape` for the only kind. */
    static class Square extends Shape {
        int sides() {
            return 4;
        }
    }

    static Shape shape = new Shape();
    static final String[] CLASSES = {"Frames$Shape", "Frames$Square"};

    static void deoptimized(int size) throws Exception {
        shape.sides();
        Class.forName(CLASSES[Integer.signum(size)]);
        small(size);
    }

    static void voided(int size) throws Exception {
        small(shape.sides());
        deoptimized(size);
    }

    /** Each copy gets another name, in the place of the one before. */
    public static class Plugin00 {
        public static void run(int size) {
            Frames.leak(size);
        }
    }

    static class Loader extends ClassLoader {
        Class<?> copy(int number) throws Exception {
            byte[] bytes = Files.readAllBytes(Paths.get("Frames$Plugin00.class"));
            String text = new String(bytes, StandardCharsets.ISO_8859_1);
            bytes =
                text.replace("Plugin00", "Plugin" + number).getBytes(StandardCharsets.ISO_8859_1);
            return defineClass(null, bytes, 0, bytes.length);
        }
    }

    static WeakReference<Loader> plugin(int number) throws Exception {
        Loader loader = new Loader();
        loader.copy(number).getMethod("run", int.class).invoke(null, next++);
        return new WeakReference<>(loader);
    }

    interface Job {
        void run(int size) throws Exception;
    }

    static void coldAndHot(Job job) throws Exception {
        for (int turn = 0; turn <= WARM; turn++) {
            job.run(turn % (WARM / 8) == 0 ? next++ : 0);
        }
    }

    static void all() throws Exception {
        coldAndHot(size -> looping(size, size == 0 ? 0 : size + 5000));
        coldAndHot(size -> größe𝑥(1, 2, 3, 4, 5, 6, 7, size));
        coldAndHot(size -> callBack(() -> callBack(() -> small(size))));
        coldAndHot(size -> deep(size == 0 ? 5 : 900, size));
        Method method = Frames.class.getMethod("reflected", int.class);
        coldAndHot(size -> method.invoke(null, size));
        for (int turn = 0; turn <= WARM; turn++) {
            voided(turn / WARM * next);
        }
        next++;

        IntConsumer reference = Frames::small;
        Thread thread = new Thread(() -> reference.accept(next++));
        thread.start();
        thread.join();
        for (int number = 10; number < 16; number++) {
            WeakReference<Loader> loader = plugin(number);
            for (int turn = 0; turn < 3; turn++) {
                System.gc();
            }
            System.out.println(loader.get() == null ? "unloaded" : "kept");
        }

        held = ByteBuffer.allocateDirect(60001); // @direct
        java.lang.reflect.Field field =
            Class.forName("sun.misc.Unsafe").getDeclaredField("theUnsafe");
        field.setAccessible(true);
        Method allocate = field.getType().getMethod("allocateMemory", long.class);
        allocate.invoke(field.get(null), 61000L); // @unsafe
        System.out.flush();
    }

    public static void main(String[] arguments) throws Exception {
        all();
    }
}
