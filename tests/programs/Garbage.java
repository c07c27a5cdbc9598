import java.lang.ref.PhantomReference;
import java.lang.ref.Reference;
import java.lang.ref.ReferenceQueue;
import java.nio.ByteBuffer;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;

/**
 * Drops objects whose native memory each kind of cleaner frees, and keeps one block. The sizes,
 * from 70,001 on, tell them apart. The argument says how it goes on.
 */
public class Garbage {
    static final Map<Object, Object> HELD = new ConcurrentHashMap<>();
    static final ReferenceQueue<Object> QUEUE = new ReferenceQueue<>();

    static void give(long block, String thread) {
        if (!Thread.currentThread().getName().startsWith(thread)) {
            System.out.println("freed on " + Thread.currentThread().getName());
        }
        Memory.give(block);
    }

    static void nap(long millis) {
        try {
            Thread.sleep(millis);
        } catch (InterruptedException never) {
            throw new AssertionError(never);
        }
    }

    /** Only its finalizer lets go of the next link, and only the last one has a block. */
    static class Link {
        final Object key = new Object();
        final long block;

        Link(int more) {
            block = more == 0 ? Memory.take(70_002) : 0;
            HELD.put(key, more == 0 ? "" : new Link(more - 1));
        }

        @Override
        protected void finalize() {
            HELD.remove(key);
            give(block, "Finalizer");
        }
    }

    static class Stuck {
        @Override
        protected void finalize() {
            nap(Long.MAX_VALUE);
        }
    }

    /** As a library does it. Neither its name nor its speed gives the thread away. */
    static void sweep() {
        try {
            while (true) {
                Reference<?> dead = QUEUE.remove();
                nap(100);
                give((Long) HELD.remove(dead), "broom");
            }
        } catch (InterruptedException never) {
            throw new AssertionError(never);
        }
    }

    static void registerCleaner() throws Exception {
        Class<?> type = Class.forName("java.lang.ref.Cleaner");
        Object cleaner = type.getMethod("create").invoke(null);
        long block = Memory.take(70_005);
        Runnable action = () -> give(block, "Cleaner");
        type.getMethod("register", Object.class, Runnable.class)
            .invoke(cleaner, new Object(), action);
    }

    static void drop() throws Exception {
        Thread broom = new Thread(Garbage::sweep, "broom");
        broom.setDaemon(true);
        broom.start();
        while (broom.getState() != Thread.State.WAITING) {
            nap(1);
        }
        Memory.take(70_001);
        new Link(4);
        HELD.put(new PhantomReference<>(new Object(), QUEUE), Memory.take(70_003));
        ByteBuffer.allocateDirect(70_004);
        if (!System.getProperty("java.version").startsWith("1.")) {
            registerCleaner();
        }
    }

    public static void main(String[] arguments) throws Exception {
        // The last garbage of all is a hook's.
        Runtime.getRuntime().addShutdownHook(new Thread(() -> {
            nap(50);
            new Link(0);
        }));
        drop();
        switch (arguments[0]) {
        case "exit":
            System.exit(7);
            break;
        case "halt":
            Runtime.getRuntime().halt(8);
            break;
        case "term":
        case "kill":
            Memory.signal(arguments[0].equals("term") ? 15 : 9);
            nap(Long.MAX_VALUE);
            break;
        case "stuck":
            new Stuck();
            break;
        case "snapshot":
            Memory.snapshot();
            break;
        case "wait":
            while (HELD.keySet().stream().anyMatch(key -> key instanceof Reference)) {
                nap(10);
            }
            // The next collection begins after the snapshot of this one.
            Reference<?> next = new java.lang.ref.WeakReference<>(new Object());
            for (int rounds = 0; rounds < 12; nap(10)) {
                if (next.get() == null) {
                    next = new java.lang.ref.WeakReference<>(new Object());
                    rounds++;
                }
            }
            break;
        default:
        }
    }
}
