/* Hazard 14: an allocator linked into the executable. With UNSEEN_FREE, only its frees go unseen.
 */
#include "test.h"

void *__libc_malloc(size_t bytes);
void __libc_free(void *block);

#ifndef UNSEEN_FREE
NOINLINE void *malloc(size_t bytes) { return __libc_malloc(bytes); }
#endif

int main(void) {
    for (int i = 0; i < 3; i++)
        __libc_free(KEEP(malloc(10)));
    return 0;
}
