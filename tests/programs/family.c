/* Hazards 12 and 13: leaves one block from each C function, of a size that names it. */
#define _GNU_SOURCE
#include "test.h"
#include <errno.h>
#include <malloc.h>
#include <stdint.h>
#include <string.h>

static volatile size_t huge = SIZE_MAX / 2;

/* A call that succeeds leaves errno alone. */
#define QUIETLY(call)            \
    ({                           \
        errno = 4242;            \
        void *made = KEEP(call); \
        CHECK(errno == 4242);    \
        made;                    \
    })
#define FAILS(call) (errno = 0, KEEP(call) == NULL && errno == ENOMEM)

static void *with_posix_memalign(size_t alignment, size_t bytes) {
    void *block = NULL;
    CHECK(posix_memalign(&block, alignment, bytes) == 0); // @posix_memalign
    return block;
}

static void make(void (*dispose)(void *)) {
    dispose(QUIETLY(malloc(101)));                    // @malloc
    dispose(QUIETLY(calloc(6, 17)));                  // @calloc
    dispose(QUIETLY(realloc(KEEP(NULL), 103)));       // @realloc_null
    dispose(QUIETLY(realloc(malloc(1), 104)));        // @realloc
    dispose(QUIETLY(reallocarray(malloc(1), 5, 21))); // @reallocarray
    dispose(QUIETLY(memalign(64, 106)));              // @memalign
    dispose(QUIETLY(aligned_alloc(128, 128)));        // @aligned_alloc
    dispose(QUIETLY(valloc(108)));                    // @valloc
    dispose(QUIETLY(pvalloc(109)));                   // @pvalloc
    dispose(QUIETLY(malloc(0)));                      // @empty
    dispose(QUIETLY(with_posix_memalign(256, 110)));
}

static void leave(void *block) { CHECK(block != NULL); }

static void free_quietly(void *block) {
    errno = 4242;
    free(block);
    CHECK(errno == 4242);
}

int main(void) {
    make(free_quietly);
    make(leave);

    free_quietly(KEEP(NULL));
    CHECK(realloc(KEEP(malloc(7)), 0) == NULL);
    CHECK(FAILS(malloc(huge)));
    CHECK(FAILS(calloc(huge, 4)));
    CHECK(FAILS(memalign(64, huge)));
    void *untouched = &untouched;
    CHECK(posix_memalign(&untouched, 3, 8) == EINVAL && untouched == &untouched);

    char *survivor = strcpy(malloc(111), "intact"); // @survivor
    CHECK(FAILS(realloc(KEEP(survivor), huge)));
    CHECK(FAILS(reallocarray(KEEP(survivor), huge, 4)));
    CHECK(FAILS(reallocarray(KEEP(survivor), huge, 1)));
    CHECK(strcmp(survivor, "intact") == 0);
    return 0;
}
