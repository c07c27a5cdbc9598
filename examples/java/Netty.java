import io.netty.buffer.ByteBuf;
import io.netty.buffer.ByteBufAllocator;
import io.netty.buffer.PooledByteBufAllocator;
import io.netty.buffer.UnpooledByteBufAllocator;
import java.util.ArrayList;
import java.util.List;

/** Netty leaky|mended [pooled]: fills 64 direct buffers of 256 KiB. */
public class Netty {
    static final List<ByteBuf> unsent = new ArrayList<>();

    static void send(ByteBufAllocator allocator, boolean releases) {
        ByteBuf frame = allocator.directBuffer(256 << 10); // @buffer
        unsent.add(frame.writeLong(1));
        if (releases)
            unsent.remove(0).release();
    }

    public static void main(String[] args) {
        ByteBufAllocator allocator =
            args.length > 1 ? PooledByteBufAllocator.DEFAULT : UnpooledByteBufAllocator.DEFAULT;
        for (int i = 0; i < 64; i++)
            send(allocator, args[0].equals("mended"));
    }
}
