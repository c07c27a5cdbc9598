/* A preloaded allocator whose calloc and realloc go through the public malloc and free. */
#include "test.h"
#include <errno.h>
#include <malloc.h>
#include <string.h>

void *calloc(size_t count, size_t size) {
    size_t bytes;
    if (__builtin_mul_overflow(count, size, &bytes))
        return errno = ENOMEM, NULL;
    char frame[FRAME];
    KEEP((void *)frame);
    void *block = KEEP(malloc(bytes));
    return block ? memset(block, 0, bytes) : NULL;
}

void *realloc(void *old, size_t bytes) {
    if (old && bytes == 0)
        return free(old), NULL;
    void *block = KEEP(malloc(bytes));
    if (block && old) {
        memcpy(block, old, bytes < malloc_usable_size(old) ? bytes : malloc_usable_size(old));
        free(old);
    }
    return block;
}
