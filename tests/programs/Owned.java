package shop;

import java.io.File;
import java.nio.file.Files;
import java.nio.file.Paths;
import java.nio.file.StandardCopyOption;
import java.util.Arrays;
import java.util.List;

/** Loses 40 blocks on each of three lines, through a library that it unpacks as jars do. */
public class Owned {
    static native void take(int size, boolean frees);

    static class Cart {
        void add(int size) {
            take(size, false); // @add
        }
    }

    static void fill(int unit, boolean isMended) {
        take(3001 * unit, isMended); // @first
        take(2002 * unit, false); // @second
        Runnable job = () -> new Cart().add(1003 * unit);
        job.run();
    }

    static void extra() {
        take(1003, false);
    }

    public static void main(String[] arguments) throws Exception {
        List<String> words = Arrays.asList(arguments);
        File library = File.createTempFile("libowned", ".so", new File("."));
        Files.copy(Paths.get("libowned.so"), library.toPath(), StandardCopyOption.REPLACE_EXISTING);
        System.load(library.getCanonicalPath());
        int blocks = words.contains("more") ? 60 : 40;
        for (int round = words.contains("hot") ? -30_000 : 0; round < blocks; round++) {
            fill(~round >>> 31, words.contains("mended"));
        }
        for (int round = 0; round < 40 && words.contains("extra"); round++) {
            extra();
        }
    }
}
