package dripline;

import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;

/** A scope in which a thread does one thing. See {@link Dripline#op}. */
public final class Op implements AutoCloseable {
    /** A run has no room for more. */
    private static final int MOST_NAMES = 10_000;
    private static final Map<String, Long> NAMES = new ConcurrentHashMap<>();
    private static final ThreadLocal<Op> INNERMOST = new ThreadLocal<>();
    private static final Op NONE = new Op(null, 0);

    private final Op outer;
    private final long name;

    private Op(Op outer, long name) {
        this.outer = outer;
        this.name = name;
    }

    static Op enter(String name) {
        if (!Native.IS_ACTIVE) {
            return NONE;
        }
        Op outer = INNERMOST.get();
        long own = name == null || name.isEmpty() ? 0 : intern(name);
        Op op = new Op(outer, own == 0 && outer != null ? outer.name : own);
        INNERMOST.set(op);
        if (isVirtual()) {
            Native.setVirtualOp(op.name);
        } else {
            Native.push(own);
        }
        return op;
    }

    private static long intern(String name) {
        Long known = NAMES.get(name);
        if (known != null) {
            return known;
        }
        String kept = NAMES.size() < MOST_NAMES ? name : "(too many ops)";
        return NAMES.computeIfAbsent(kept, it -> Native.intern(Native.encode(it)));
    }

    /**
     * Java 8 has no method for it. Where a JVM lacks continuations, each has a thread of its own.
     */
    static boolean isVirtual() {
        return Thread.currentThread().getClass().getName().equals("java.lang.VirtualThread");
    }

    /**
     * Leaves this op, and any that are still open inside it. It does nothing the second time, or on
     * another thread.
     */
    @Override
    public void close() {
        int depth = 1;
        Op open = this == NONE ? null : INNERMOST.get();
        for (; open != null && open != this; open = open.outer) {
            depth++;
        }
        if (open == null) {
            return;
        }
        INNERMOST.set(outer);
        if (isVirtual()) {
            Native.setVirtualOp(outer == null ? 0 : outer.name);
            return;
        }
        for (; depth > 0; depth--) {
            Native.pop();
        }
    }
}
