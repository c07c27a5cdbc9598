import java.io.BufferedReader;
import java.io.File;
import java.io.InputStreamReader;
import java.util.ArrayList;
import java.util.List;
import java.util.zip.Deflater;

/** Keeps a deflater for each line of its input, and answers "done". */
public class Service {
    static final List<Deflater> kept = new ArrayList<>();

    static void keep() {
        kept.add(new Deflater()); // @keep
    }

    public static void main(String[] arguments) throws Exception {
        System.out.println(new File("/proc/self").getCanonicalFile().getName());
        BufferedReader input = new BufferedReader(new InputStreamReader(System.in));
        while (input.readLine() != null) {
            keep();
            System.out.println("done");
        }
    }
}
