/** Has the JVM handle many faults of its own, then reads a block that it has freed. */
public class Crash {
    static int length(String text) {
        return text.length();
    }

    public static void main(String[] arguments) throws Exception {
        int caught = 0;
        for (int round = 0; round < 200_000; round++) {
            try {
                length(round % 50_000 == 49_999 ? null : "text");
            } catch (NullPointerException expected) {
                caught++;
            }
        }
        System.out.println(caught);
        if (arguments.length > 0) {
            java.lang.reflect.Field field =
                Class.forName("sun.misc.Unsafe").getDeclaredField("theUnsafe");
            field.setAccessible(true);
            Object unsafe = field.get(null);
            Class<?> type = unsafe.getClass();
            java.lang.reflect.Method free = type.getMethod("freeMemory", long.class);
            java.lang.reflect.Method write = type.getMethod("putByte", long.class, byte.class);
            long block = (Long) type.getMethod("allocateMemory", long.class)
                             .invoke(unsafe, 100 << 20); // @made
            free.invoke(unsafe, block); // @freed
            write.invoke(unsafe, block + 17, (byte) 1); // @touched
        }
    }
}
