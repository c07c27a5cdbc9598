/* Hazards 12 and 13: the rarer ways to free and to fail, and errno across a thread's first call and
 * a new depth of stack. Only the marked lines leave a block. */
#define _GNU_SOURCE
#include "test.h"
#include <errno.h>
#include <malloc.h>
#include <pthread.h>
#include <stdint.h>

/* C23's, which an older libc lacks, and one that only old binaries can still call. */
__attribute__((weak)) void free_sized(void *, size_t), free_aligned_sized(void *, size_t, size_t);
void old_cfree(void *);
__asm__(".symver old_cfree, cfree@GLIBC_2.2.5");

static volatile size_t huge = SIZE_MAX / 2;

#define FAILS(call) (errno = 0, KEEP(call) == NULL && errno == ENOMEM)

NOINLINE static void descend(int depth) {
    free(KEEP(malloc(1)));
    CHECK(errno == 4242);
    if (depth > 1)
        descend(depth - 1);
    NO_TAIL_CALL();
}

static void *corners(void *unused) {
    errno = 4242;
    descend(1000);

    void *block = KEEP(malloc(2));
    free_sized ? free_sized(block, 2) : free(block);
    block = KEEP(aligned_alloc(64, 64));
    free_aligned_sized ? free_aligned_sized(block, 64, 64) : free(block);
    old_cfree(KEEP(malloc(3)));
    CHECK(reallocarray(KEEP(malloc(4)), 0, 4) == NULL);
    CHECK(errno == 4242);

    CHECK(FAILS(aligned_alloc(64, huge - 63)));
    CHECK(FAILS(valloc(huge)));
    CHECK(FAILS(pvalloc(huge)));
    CHECK(FAILS(realloc(KEEP(NULL), huge)));
    CHECK(posix_memalign(&block, 64, huge) == ENOMEM);

    CHECK(KEEP(calloc(0, 5)) != NULL);                        // @empty
    CHECK(KEEP(realloc(KEEP(malloc(1 << 20)), 861)) != NULL); // @shrunk
    CHECK(malloc_usable_size(KEEP(malloc(862))) >= 862);      // @usable
    return unused;
}

int main(void) {
    pthread_t thread;
    CHECK(!pthread_create(&thread, NULL, corners, NULL) && !pthread_join(thread, NULL));
    return 0;
}
