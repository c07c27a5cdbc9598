import java.lang.foreign.Arena;
import java.lang.foreign.FunctionDescriptor;
import java.lang.foreign.Linker;
import java.lang.foreign.MemorySegment;
import java.lang.foreign.ValueLayout;
import java.lang.invoke.MethodHandle;
import java.lang.invoke.MethodHandles;

/** Leaks through the foreign function API, and on a virtual thread. It needs JDK 21. */
public class Foreign {
    static final Linker LINKER = Linker.nativeLinker();
    static final FunctionDescriptor LONGS =
        FunctionDescriptor.of(ValueLayout.JAVA_LONG, ValueLayout.JAVA_LONG);
    static final MemorySegment ADDRESS = LINKER.defaultLookup().find("malloc").get();
    static final MethodHandle MALLOC = LINKER.downcallHandle(ADDRESS, LONGS);
    static final MethodHandle CRITICAL = LINKER.downcallHandle(ADDRESS, LONGS, critical());
    static final int TURNS = 20000;

    static Linker.Option critical() {
        try {
            return (Linker.Option) (Runtime.version().feature() == 21
                                        ? Linker.Option.class.getMethod("isTrivial").invoke(null)
                                        : Linker.Option.class.getMethod("critical", boolean.class)
                                              .invoke(null, false));
        } catch (ReflectiveOperationException error) {
            throw new AssertionError(error);
        }
    }

    static long back(long size) {
        try {
            return (long) MALLOC.invokeExact(size); // @back
        } catch (Throwable error) {
            return 0;
        }
    }

    static void parked() {
        Thread.yield();
        Arena.global().allocate(52000); // @virtual
    }

    public static void main(String[] arguments) throws Throwable {
        MethodHandle back =
            MethodHandles.lookup().findStatic(Foreign.class, "back", LONGS.toMethodType());
        MethodHandle up =
            LINKER.downcallHandle(LINKER.upcallStub(back, LONGS, Arena.global()), LONGS);
        long last = 0;
        for (int turn = 0; turn < TURNS; turn++) {
            last = (long) MALLOC.invokeExact(1L); // @plain
            last = (long) CRITICAL.invokeExact(2L); // @critical
            last = (long) up.invokeExact(3L); // @up
        }
        Arena.ofShared().allocate(51000); // @arena
        Thread.startVirtualThread(Foreign::parked).join();
    }
}
