/* What python_depth.py calls, through ctypes. */
#include <pthread.h>
#include <stdlib.h>
#include <time.h>

enum { CALLS = 200000 };

void *volatile block;

static double nanoseconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return now.tv_sec * 1e9 + now.tv_nsec;
}

/* What one `malloc` and its `free` take. */
static double pair(void) {
    double start = nanoseconds();
    for (int call = 0; call < CALLS; call++) {
        block = malloc(64);
        free(block);
    }
    return (nanoseconds() - start) / CALLS;
}

static void *store_pair(void *result) {
    *(double *)result = pair();
    return NULL;
}

/* What that takes more here than on a thread with no Python frames. */
double added(void) {
    double elsewhere;
    pthread_t thread;
    if (pthread_create(&thread, NULL, store_pair, &elsewhere) || pthread_join(thread, NULL))
        abort();
    return pair() - elsewhere;
}
