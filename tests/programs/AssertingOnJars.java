import com.github.luben.zstd.ZstdOutputStream;
import com.sun.jna.Library;
import com.sun.jna.Native;
import dripline.Dripline.Option;
import io.netty.buffer.PooledByteBufAllocator;
import io.netty.buffer.Unpooled;
import java.io.ByteArrayOutputStream;
import org.rocksdb.Options;
import org.rocksdb.ReadOptions;
import org.rocksdb.RocksDB;

/** Assertions on released libraries. Each first one but RocksDB's also loads its library. */
public class AssertingOnJars extends Asserting {
    interface Libc extends Library {
        long strlen(String text);
    }

    static void zstd() throws Exception {
        try (ZstdOutputStream out = new ZstdOutputStream(new ByteArrayOutputStream())) {
            out.write(new byte[1000]);
        }
    }

    static void read(RocksDB db) throws Exception {
        try (ReadOptions options = new ReadOptions()) {
            db.get(options, new byte[1]);
            db.newIterator(options).close();
        }
    }

    static void rocks() throws Exception {
        // Another thread would dump statistics soon after the start, and keep their names.
        try (Options options = new Options().setCreateIfMissing(true).setStatsDumpPeriodSec(0);
             RocksDB db = RocksDB.open(options, "rocks")) {
            db.put(new byte[1], new byte[1]);
            attempt("rocks", () -> read(db), Option.ALL_CLOSED, Option.WARM_UP);
        }
    }

    public static void main(String[] arguments) throws Exception {
        Option strict = Option.ALL_CLOSED;
        attempt("zstd", AssertingOnJars::zstd, strict);
        attempt("jna", () -> Native.load("c", Libc.class).strlen("text"), strict);
        attempt("jna malloc", () -> Native.malloc(100)); // @malloc
        attempt("netty", () -> PooledByteBufAllocator.DEFAULT.directBuffer(100).release(), strict);
        attempt("netty unreleased", () -> Unpooled.directBuffer(100), strict); // @buffer
        rocks();
        attempt("rocks options", () -> new ReadOptions(), Option.WARM_UP); // @options
    }
}
