/* Hazard 16: maps, cuts, moves and overlays mappings, and moves the break. P is a page. */
#define _GNU_SOURCE
#include "test.h"
#include <errno.h>
#include <pthread.h>
#include <sys/mman.h>
#include <unistd.h>

#define P 4096
#define MAP(at, bytes, flags)                                                                     \
    KEEP((char *)mmap(at, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | flags, -1, \
                      0))

/* Hazard 15 for mappings: the threads keep getting each other's addresses. */
static void *churn(void *rounds) {
    for (long i = 0; i < (long)rounds; i++)
        CHECK(munmap(KEEP(mremap(MAP(NULL, P, 0), P, 3 * P, MREMAP_MAYMOVE)), 3 * P) == 0);
    return NULL;
}

int main(int argc, char **argv) {
    /* libc maps this one for itself. */
    KEEP(malloc(1 << 22));

    CHECK(munmap(MAP(NULL, 100, 0), 1) == 0);
    MAP(NULL, 101, 0);                  // @odd
    char *ends = MAP(NULL, 10 * P, 0);  // @ends
    char *split = MAP(NULL, 20 * P, 0); // @split
    char *under = MAP(NULL, 30 * P, 0); // @under
    char *kept = MAP(NULL, 40 * P, 0);  // @kept
    char *moved = MAP(NULL, 2 * P, 0);
    CHECK(munmap(ends, P) == 0 && munmap(ends + 8 * P, 2 * P) == 0);
    CHECK(munmap(split + 5 * P, 4 * P - 1) == 0);
    MAP(under + 27 * P, 3 * P, MAP_FIXED);              // @over
    KEEP(mremap(moved, 2 * P, 50 * P, MREMAP_MAYMOVE)); // @moved

    CHECK(munmap(kept + 1, P) == -1 && errno == EINVAL);
    CHECK(mremap(kept + P, P, 2 * P, 0) == MAP_FAILED && errno == ENOMEM);
    CHECK(mremap(kept, 40 * P, 0, 0) == MAP_FAILED && errno == EINVAL);
    CHECK(MAP(NULL, 1UL << 60, 0) == MAP_FAILED && errno == ENOMEM);

    KEEP(sbrk(1000)); // @sbrk
    CHECK(sbrk(-300) != (void *)-1 && sbrk(1L << 60) == (void *)-1);
    char *end = sbrk(0);
    CHECK(KEEP(brk(end + 900)) == 0); // @brk
    CHECK(brk(end + 800) == 0);

    pthread_t threads[4];
    long rounds = argc > 1 ? atol(argv[1]) : 0;
    for (int i = 0; i < 4 && rounds; i++)
        CHECK(pthread_create(&threads[i], NULL, churn, (void *)rounds) == 0);
    for (int i = 0; i < 4 && rounds; i++)
        CHECK(pthread_join(threads[i], NULL) == 0);
    return 0;
}
