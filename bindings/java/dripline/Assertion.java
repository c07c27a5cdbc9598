package dripline;

import dripline.Dripline.Block;
import dripline.Dripline.Option;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.util.BitSet;
import java.util.List;
import java.util.Locale;

/** Runs a block between a snapshot and the question of what is left since. */
final class Assertion {
    /** The flags of dripline.h. */
    private static final int THIS_THREAD = 1;
    private static final int NEVER_CLOSED = 2;
    /** Where the fields of a dripline_left start, after the code. */
    private static final int RESOURCES = 1;
    private static final int BYTES = 9;
    private static final int TEXT = 25;

    /** Tells this class's snapshots from those of its copies in other class loaders. */
    private static final String PREFIX =
        "assertion " + Integer.toHexString(System.identityHashCode(Assertion.class)) + ".";
    /** The numbers in use. Of too many snapshots, those whose name was used again go first. */
    private static final BitSet RUNNING = new BitSet();

    private Assertion() {}

    static <E extends Throwable> void run(Block<E> block, List<Option> options) throws E {
        if (!Native.IS_ACTIVE) {
            if (Native.isOutOfReach()) {
                throw unanswered("libdripline.so is loaded, but this JVM has not let the jar reach "
                                 + "it; use HotSpot, and the jar that came with the library");
            }
            block.run();
            return;
        }
        if (options.contains(Option.WARM_UP)) {
            block.run();
        }
        // A virtual thread's resources are made by whichever threads carry it.
        boolean isAlone = options.contains(Option.THIS_THREAD) && !Op.isVirtual();
        int flags = isAlone ? THIS_THREAD : 0;
        int number = takeNumber();
        try {
            byte[] snapshot = Native.encode(PREFIX + number);
            Native.snapshot(snapshot, false);
            block.run();
            if (options.contains(Option.ALL_CLOSED)) {
                assertNone(leftSince(snapshot, flags | NEVER_CLOSED), "");
            }
            judge(snapshot, flags);
        } finally {
            synchronized (RUNNING) {
                RUNNING.clear(number);
            }
        }
    }

    private static int takeNumber() {
        synchronized (RUNNING) {
            int number = RUNNING.nextClearBit(0);
            RUNNING.set(number);
            return number;
        }
    }

    /** Garbage is collected only where that can change the outcome. */
    private static void judge(byte[] snapshot, int flags) {
        ByteBuffer left = leftSince(snapshot, flags);
        String note = "";
        if (left.getLong(RESOURCES) != 0) {
            byte[] trouble = Native.collectGarbage();
            if (trouble == null || trouble.length > 0) {
                String cause = trouble == null ? "its heap is full" : Native.decode(trouble, 0);
                note = "\nThe process could not collect its garbage first: " + cause;
            }
            left = leftSince(snapshot, flags);
        }
        assertNone(left, note);
    }

    private static void assertNone(ByteBuffer left, String note) {
        long count = left.getLong(RESOURCES);
        if (count != 0) {
            throw new AssertionError(String.format(
                Locale.ROOT, "the block left %,d bytes of native memory in %,d block%s%n%s%s",
                left.getLong(BYTES), count, count == 1 ? "" : "s",
                Native.decode(left.array(), TEXT).trim(), note));
        }
    }

    private static ByteBuffer leftSince(byte[] snapshot, int flags) {
        byte[] answer = Native.leftSince(snapshot, flags);
        if (answer == null || answer[0] != 0) {
            throw unanswered(answer == null ? "the heap is full" : Native.decode(answer, 1));
        }
        return ByteBuffer.wrap(answer).order(ByteOrder.LITTLE_ENDIAN);
    }

    /** It is no AssertionError, so that a test which expects a leak does not pass by it. */
    private static IllegalStateException unanswered(String cause) {
        return new IllegalStateException("dripline cannot tell what the block left: " + cause);
    }
}
