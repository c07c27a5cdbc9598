/* Each kind of resource is released by a function of its own. */
#define _GNU_SOURCE
#include "test.h"
#include <dripline.h>
#include <sys/mman.h>

static NOINLINE void frees(void *block) {
    free(block);
    NO_TAIL_CALL();
}

static NOINLINE void *resizes(void *block) { return KEEP(realloc(block, 7002)); }

static NOINLINE void fails_to_resize(void *block, void *mapping) {
    CHECK(!realloc(block, KEEP((size_t)-1 / 2)));
    CHECK(mremap(mapping, 4096, (size_t)1 << 60, 0) == MAP_FAILED);
}

static NOINLINE void unmaps(void *mapping) { CHECK(munmap(mapping, 4096) == 0); }

static NOINLINE void untracks(void) { dripline_untrack("handle", (void *)8); }

int main(void) {
    void *block = KEEP(malloc(7001));
    void *mapping = mmap(NULL, 4096, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    dripline_track("handle", (void *)8, 7003);
    fails_to_resize(KEEP(block), mapping);
    frees(resizes(block));
    unmaps(mapping);
    untracks();
}
