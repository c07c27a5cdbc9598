package org.gradle;

import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.List;

/** Keeps so many direct buffers, as Gradle's daemon keeps two for its socket. */
public class Daemon {
    static final List<ByteBuffer> buffers = new ArrayList<>();

    static void connect() {
        buffers.add(ByteBuffer.allocateDirect(1000));
    }

    public static void main(String[] args) {
        for (int count = Integer.parseInt(args[0]); count > 0; count--)
            connect();
        // Up to JDK 17, this leaves a directory stream open each time.
        for (int count = 0; count < 10; count++)
            jdk.jfr.Configuration.getConfigurations();
    }
}
