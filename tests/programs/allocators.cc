// Hazard 14: uses the entry points of whichever allocator it finds, and mixes them with the
// standard ones. Each "@" line leaves a block; all others are freed. It prints the allocators that
// it found.
#include "test.h"
#include <dlfcn.h>
#include <string.h>

#define WEAK extern "C" __attribute__((weak))
WEAK void *mallocx(size_t, int);
WEAK void *rallocx(void *, size_t, int);
WEAK size_t xallocx(void *, size_t, size_t, int);
WEAK void dallocx(void *, int);
WEAK void sdallocx(void *, size_t, int);

WEAK void *tc_malloc(size_t);
WEAK void *tc_realloc(void *, size_t);
WEAK int tc_posix_memalign(void **, size_t, size_t);
WEAK void *tc_newarray(size_t);
WEAK void tc_free_sized(void *, size_t);
WEAK void tc_delete(void *);

WEAK void *mi_malloc(size_t);
WEAK void *mi_calloc_aligned(size_t, size_t, size_t);
WEAK void *mi_reallocn(void *, size_t, size_t);
WEAK char *mi_strdup(const char *);
WEAK void mi_free(void *);
WEAK void *mi_heap_new(void);
WEAK void *mi_heap_malloc(void *, size_t);
WEAK void *mi_heap_malloc_aligned(void *, size_t, size_t);
WEAK void mi_heap_destroy(void *);

template <typename T> static T by_name(T, const char *name) { return (T)dlsym(RTLD_DEFAULT, name); }

NOINLINE static void jemalloc() {
    KEEP(mallocx(1101, 0));                               // @own
    KEEP(rallocx(KEEP(malloc(10)), 1102, 0));             // @resized
    KEEP(by_name(mallocx, "mallocx")(1103, 0));           // @by_name
    CHECK(xallocx(mallocx(1100, 0), 1104, 0, 0) >= 1104); // @other
    free(KEEP(mallocx(10, 0)));
    dallocx(KEEP(malloc(10)), 0);
    sdallocx(KEEP(new char[10]), 10, 0);
}

NOINLINE static void tcmalloc() {
    void *block;
    KEEP(tc_newarray(1101));                         // @own_tc
    KEEP(tc_realloc(KEEP(malloc(10)), 1102));        // @resized_tc
    KEEP(by_name(tc_malloc, "tc_malloc")(1103));     // @by_name_tc
    CHECK(tc_posix_memalign(&block, 64, 1104) == 0); // @other_tc
    free(KEEP(tc_malloc(10)));
    tc_free_sized(KEEP(malloc(10)), 10);
    tc_delete(KEEP(new char));
}

NOINLINE static void mimalloc() {
    char text[1104] = {};
    memset(text, 'x', sizeof text - 1);
    KEEP(mi_calloc_aligned(3, 367, 256));        // @own_mi
    KEEP(mi_reallocn(KEEP(malloc(10)), 2, 551)); // @resized_mi
    KEEP(by_name(mi_malloc, "mi_malloc")(1103)); // @by_name_mi
    KEEP(mi_strdup(text));                       // @other_mi
    free(KEEP(mi_malloc(10)));
    mi_free(KEEP(new char));
    void *heap = mi_heap_new();
    for (int i = 0; i < 3000; i++)
        KEEP(i % 2 ? mi_heap_malloc(heap, i * 10) : mi_heap_malloc_aligned(heap, i, 512));
    mi_heap_destroy(heap);
}

NOINLINE static void work() {
    KEEP(malloc(1105));         // @malloc
    KEEP(new char[1106]);       // @new
    KEEP(calloc(1, 100 << 20)); // @large
    delete KEEP(new long);
    free(KEEP(strdup("text")));
    if (mallocx)
        jemalloc();
    if (tc_malloc)
        tcmalloc();
    if (mi_malloc)
        mimalloc();
    NO_TAIL_CALL();
}

int main() {
    printf("%d %d %d\n", !!mallocx + !!sdallocx, !!tc_malloc, !!dlsym(RTLD_DEFAULT, "mi_malloc"));
    work();
    return KEEP(0);
}
