/* threads short COUNT: hazard 3. Threads run four at a time, and each leaves a block from the last
 *     round of its key's destructor. Prints how far the address space grew after the first 100.
 * threads crowd COUNT: that many are alive at once, on the smallest stack, and each leaves a block.
 */
#define _GNU_SOURCE
#include "test.h"
#include <limits.h>
#include <pthread.h>
#include <string.h>

static pthread_key_t key;
static pthread_barrier_t all_started;

static void destroy(void *value) {
    long round = *(long *)value;
    free(value);
    if (round == PTHREAD_DESTRUCTOR_ITERATIONS) {
        KEEP(malloc(51)); // @destructor
        return;
    }
    long *next = malloc(sizeof *next);
    *next = round + 1;
    pthread_setspecific(key, next);
}

static void *short_life(void *unused) {
    long *round = malloc(sizeof *round);
    *round = 1;
    pthread_setspecific(key, round);
    return unused;
}

static void *in_crowd(void *unused) {
    volatile char used[6000];
    used[0] = 0;
    KEEP(malloc(52 + used[0])); // @crowd
    pthread_barrier_wait(&all_started);
    return unused;
}

static long mapped_kib(void) {
    long pages = 0;
    FILE *statm = fopen("/proc/self/statm", "r");
    CHECK(fscanf(statm, "%ld", &pages) == 1);
    fclose(statm);
    return pages * 4;
}

int main(int argc, char **argv) {
    CHECK(argc == 3);
    int count = atoi(argv[2]), is_crowd = strcmp(argv[1], "crowd") == 0;
    int batch = is_crowd ? count : 4;
    pthread_t threads[batch];
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    CHECK(pthread_attr_setstacksize(&attributes, 16384) == 0);
    pthread_key_create(&key, destroy);
    pthread_barrier_init(&all_started, NULL, batch);
    long before = 0;
    for (int made = 0; made < count; made += batch) {
        if (made == 100)
            before = mapped_kib();
        for (int i = 0; i < batch; i++)
            CHECK(
                !pthread_create(&threads[i], &attributes, is_crowd ? in_crowd : short_life, NULL));
        for (int i = 0; i < batch; i++)
            pthread_join(threads[i], NULL);
    }
    printf("%ld\n", before ? mapped_kib() - before : 0);
    return 0;
}
