/* Its resident memory grows by 1 MiB in each of its steps, in the way that its argument names.
 *
 * - arenas: each worker of a pool has a burst of blocks in turn, and its arena keeps them once
 * freed
 * - leaky: the same beside a leak of a sixteenth of that
 * - trimmed: the same with malloc_trim, so it does not grow
 * - warm-up: only the first workers have bursts, again and again, so it stops growing
 * - leak: blocks are never freed
 * - threads: threads never end
 */
#include <malloc.h>
#include <pthread.h>
#include <semaphore.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "test.h"

enum { STEPS = 60, MIB = 1 << 20, BLOCK = 512, BLOCKS = MIB / BLOCK };

static sem_t turns[STEPS], done;

static void *filled(void) { return KEEP(memset(KEEP(malloc(BLOCK)), 1, BLOCK)); }

static void *work(void *turn) {
    void *blocks[BLOCKS];
    memset(KEEP(&blocks[0]), 0, sizeof blocks);
    free(filled());
    for (;;) {
        sem_post(&done);
        while (sem_wait(turn))
            continue;
        for (int index = 0; index < BLOCKS; index++)
            blocks[index] = filled();
        /* The thread's cache takes the highest ones, so that the heap cannot shrink. */
        for (int index = BLOCKS; index--;)
            free(blocks[index]);
    }
    return NULL;
}

static void *linger(void *unused) {
    char frame[MIB];
    memset(KEEP(&frame[0]), 1, sizeof frame);
    sem_post(&done);
    pause();
    return unused;
}

static void start(void *(*function)(void *), void *argument) {
    pthread_t thread;
    CHECK(pthread_create(&thread, NULL, function, argument) == 0);
    while (sem_wait(&done))
        continue;
}

int main(int count, char **arguments) {
    CHECK(count == 2);
    prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0);
    const char *way = arguments[1];
    int has_pool = strcmp(way, "leak") && strcmp(way, "threads");
    sem_init(&done, 0, 0);
    for (int index = 0; has_pool && index < STEPS; index++) {
        sem_init(&turns[index], 0, 0);
        start(work, &turns[index]);
    }
    for (int step = 0; step < STEPS; step++) {
        if (has_pool) {
            sem_post(&turns[strcmp(way, "warm-up") ? step : step % (STEPS / 4)]);
            while (sem_wait(&done))
                continue;
            if (!strcmp(way, "trimmed"))
                malloc_trim(0);
            for (int index = 0; !strcmp(way, "leaky") && index < BLOCKS / 16; index++)
                filled();
        } else if (!strcmp(way, "leak")) {
            for (int index = 0; index < BLOCKS; index++)
                filled();
        } else {
            start(linger, NULL);
        }
        usleep(100 * 1000);
    }
}
