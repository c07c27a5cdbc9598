/* Hazard 19: built twice, with the same code at the same offsets but other names and frames. */
#include "test.h"

NOINLINE void NAME(void) {
    volatile char frame[FRAME];
    frame[0] = 0;
    KEEP(malloc(FRAME + frame[0]));
}

int run(void) {
    NAME();
    return KEEP(0);
}
