/* The native library of Owned.java and owned.py. Tests build it without lines, as jars and wheels
 * have theirs. */
#include "test.h"
#include <dripline.h>

__attribute__((constructor)) static void begin(void) { dripline_resume(); }

/* With a size of 0 it does nothing, so the same compiled code serves to warm up. */
NOINLINE void take(int size, int frees) {
    void *block = size ? KEEP(malloc(size)) : NULL;
    if (frees)
        free(block);
    NO_TAIL_CALL();
}

void Java_shop_Owned_take(void *env, void *class, int size, unsigned char frees) {
    (void)env, (void)class;
    take(size, frees);
    NO_TAIL_CALL();
}
