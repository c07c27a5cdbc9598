/* handover THREADS ROUNDS: hazard 15. Threads swap blocks through shared slots, so most blocks are
 * freed or moved by another thread, which gets the address again at once. Nothing is left. */
#include "test.h"
#include <malloc.h>
#include <pthread.h>
#include <stdatomic.h>

static void *_Atomic slots[4];
static long rounds;

static void *work(void *unused) {
    for (long i = 0; i < rounds; i++) {
        /* Too large for a thread's cache, so that a freed address goes to any thread. */
        void *block = atomic_exchange(&slots[i % 4], malloc(i % 2 ? 24 : 1100));
        free(i % 8 == 0 ? realloc(block, 1500) : block);
    }
    return unused;
}

int main(int argc, char **argv) {
    CHECK(argc == 3);
    int count = atoi(argv[1]);
    rounds = atol(argv[2]);
    mallopt(M_ARENA_MAX, 1);
    pthread_t threads[count];
    for (int i = 0; i < count; i++)
        pthread_create(&threads[i], NULL, work, NULL);
    for (int i = 0; i < count; i++)
        pthread_join(threads[i], NULL);
    for (int i = 0; i < 4; i++)
        free(slots[i]);
    return 0;
}
