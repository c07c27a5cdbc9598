import java.io.BufferedReader;
import java.io.ByteArrayInputStream;
import java.io.ByteArrayOutputStream;
import java.io.InputStream;
import java.io.InputStreamReader;
import java.io.OutputStream;
import java.lang.management.ManagementFactory;
import java.lang.reflect.Field;
import java.lang.reflect.Proxy;
import java.net.URL;
import java.net.URLClassLoader;
import java.nio.ByteBuffer;
import java.nio.channels.FileChannel;
import java.nio.channels.Selector;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.Paths;
import java.security.MessageDigest;
import java.security.SecureRandom;
import java.time.ZonedDateTime;
import java.util.ArrayList;
import java.util.List;
import java.util.jar.JarEntry;
import java.util.jar.JarOutputStream;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import java.util.zip.Deflater;
import java.util.zip.GZIPInputStream;
import java.util.zip.GZIPOutputStream;
import java.util.zip.Inflater;
import java.util.zip.ZipFile;
import sun.misc.Unsafe;

/** Uses much of the JDK and releases all that it takes, but for what its arguments name. */
public class Tidy {
    static final ByteBuffer SCRATCH = ByteBuffer.allocateDirect(4096);
    static final List<Object> kept = new ArrayList<>();
    static final long[] addresses = new long[10];

    static void useFiles() throws Exception {
        Path jar = Files.createTempFile(Paths.get("."), "tidy", ".jar");
        try (JarOutputStream out = new JarOutputStream(Files.newOutputStream(jar))) {
            out.putNextEntry(new JarEntry("words"));
            out.write(new byte[100_000]);
        }
        try (ZipFile zip = new ZipFile(jar.toFile());
             InputStream in = zip.getInputStream(zip.getEntry("words"))) {
            in.read();
        }
        try (URLClassLoader loader = new URLClassLoader(new URL[] {jar.toUri().toURL()});
             InputStream in = loader.getResourceAsStream("words")) {
            in.read();
        }
        try (FileChannel channel = FileChannel.open(jar); Selector selector = Selector.open();
             Stream<Path> files = Files.list(Paths.get("."))) {
            channel.read(ByteBuffer.allocate(1000));
            selector.selectNow();
            files.count();
        }
        Files.delete(jar);
    }

    static void useTheRest() throws Exception {
        ByteArrayOutputStream packed = new ByteArrayOutputStream();
        try (OutputStream out = new GZIPOutputStream(packed)) {
            out.write(
                MessageDigest.getInstance("SHA-256").digest(new SecureRandom().generateSeed(1)));
        }
        try (InputStream in = new GZIPInputStream(new ByteArrayInputStream(packed.toByteArray()))) {
            in.read();
        }
        IntStream.range(0, 20_000).parallel().mapToObj(n -> ("n" + n).intern()).distinct().count();
        Runnable proxy = (Runnable) Proxy.newProxyInstance(Tidy.class.getClassLoader(),
                                                           new Class<?>[] {Runnable.class},
                                                           (it, method, all) -> null);
        Thread thread = new Thread(proxy);
        thread.start();
        thread.join();
        String.format("%s %s", ZonedDateTime.now(),
                      ManagementFactory.getMemoryMXBean().getHeapMemoryUsage());
        Process child = new ProcessBuilder("echo").start();
        try (BufferedReader lines =
                 new BufferedReader(new InputStreamReader(child.getInputStream()))) {
            lines.readLine();
        }
        child.waitFor();
    }

    static void leave(String what, int number, Unsafe unsafe) {
        switch (what) {
        case "unsafe":
            addresses[number] = unsafe.allocateMemory(1000); // @unsafe
            break;
        case "lost":
            unsafe.allocateMemory(2000); // @lost
            break;
        case "buffer":
            kept.add(ByteBuffer.allocateDirect(3000)); // @buffer
            break;
        case "garbage":
            ByteBuffer.allocateDirect(4000); // @garbage
            break;
        case "open":
            kept.add(new Deflater()); // @open
            break;
        case "dropped":
            kept.add(new Inflater()); // @dropped
            if (number == addresses.length - 1)
                kept.removeIf(it -> it instanceof Inflater);
            break;
        default:
            throw new IllegalArgumentException(what);
        }
    }

    public static void main(String[] args) throws Exception {
        Field field = Unsafe.class.getDeclaredField("theUnsafe");
        field.setAccessible(true);
        Unsafe unsafe = (Unsafe) field.get(null);
        unsafe.freeMemory(unsafe.allocateMemory(100));
        if (args.length == 0) {
            useFiles();
            useTheRest();
        }
        for (String what : args) {
            for (int number = 0; number < addresses.length; number++)
                leave(what, number, unsafe);
        }
    }
}
