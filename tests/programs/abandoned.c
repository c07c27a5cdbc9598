/* Hazard 21: a preloaded calloc that leaves by longjmp, and so abandons the hook around it.
 * Built with LIBRARY it is that calloc; otherwise the program, which then leaves 100 blocks. */
#include "test.h"
#include <setjmp.h>
#include <string.h>

#ifdef LIBRARY
extern jmp_buf escape __attribute__((weak));

void *calloc(size_t count, size_t size) {
    if (count == 77 && size == 1)
        longjmp(escape, 1);
    return memset(KEEP(malloc(count * size)), 0, count * size);
}
#else
jmp_buf escape;

NOINLINE static void leave(void) {
    KEEP(malloc(77)); // @left
}

int main(void) {
    if (!setjmp(escape))
        KEEP(calloc(77, 1));
    for (int i = 0; i < 100; i++)
        leave();
    return 0;
}
#endif
