import java.nio.file.Files;
import java.nio.file.Paths;
import org.rocksdb.FlushOptions;
import org.rocksdb.Options;
import org.rocksdb.ReadOptions;
import org.rocksdb.RocksDB;
import org.rocksdb.RocksDBException;
import org.rocksdb.RocksIterator;

/**
 * Rocks leaky|open|mended [MILLIS]: serves 500 requests, one every MILLIS, while the block cache
 * fills. `open` leaks too, and ends with the database open, as a server that is stopped does.
 */
public class Rocks {
    static final int REQUESTS = 500;

    static byte[] key(int number) {
        return String.format("%06d", number).getBytes();
    }

    static void serve(RocksDB db, int number, boolean closes) throws RocksDBException {
        db.get(key(number)); // @get
        ReadOptions options = new ReadOptions(); // @options
        RocksIterator rows = db.newIterator(options); // @iterator
        if (closes) {
            rows.close();
            options.close();
        }
    }

    public static void main(String[] args) throws Exception {
        RocksDB.loadLibrary();
        String folder = Files.createTempDirectory(Paths.get("."), "rocks").toString();
        try (Options options = new Options().setCreateIfMissing(true);
             FlushOptions flush = new FlushOptions()) {
            RocksDB db = RocksDB.open(options, folder);
            for (int i = 0; i < REQUESTS; i++)
                db.put(key(i), new byte[32_000]);
            db.flush(flush);
            for (int i = 0; i < REQUESTS; i++) {
                serve(db, i, args[0].equals("mended"));
                if (args.length > 1)
                    Thread.sleep(Long.parseLong(args[1]));
            }
            if (!args[0].equals("open"))
                db.close();
        }
    }
}
