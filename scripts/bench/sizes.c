/* sizes LEAST MOST THREADS BYTES: allocates and frees at least that many bytes, in blocks from
 * 2^LEAST to 2^MOST bytes, and prints how many it was. jemalloc does not round such sizes up. */
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>

static int least, most;
static long bytes_each;
static atomic_long total;

static void *work(void *unused) {
    long bytes = 0;
    for (int power = least; bytes < bytes_each; power = power < most ? power + 1 : least) {
        void *volatile block = malloc(1L << power);
        free(block);
        bytes += 1L << power;
    }
    total += bytes;
    return unused;
}

int main(int argc, char **argv) {
    if (argc != 5)
        return 2;
    int count = atoi(argv[3]);
    least = atoi(argv[1]);
    most = atoi(argv[2]);
    bytes_each = atol(argv[4]) / count;
    pthread_t threads[count];
    for (int i = 0; i < count; i++)
        if (pthread_create(&threads[i], NULL, work, NULL))
            abort();
    for (int i = 0; i < count; i++)
        pthread_join(threads[i], NULL);
    printf("%ld\n", (long)total);
    return 0;
}
