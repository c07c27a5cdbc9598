/* Hazard 19: built twice, with the same code at the same offsets but other names and frames. */
#include "test.h"

NOINLINE void NAME(void) {
    volatile char frame[FRAME];
    frame[0] = 0;
    KEEP(malloc(FRAME + frame[0]));
}

#ifdef BUSY
/* So many stacks that the thread gets all of its caches. */
NOINLINE static void fork_in_two(int depth) {
    if (depth == 0) {
        free(KEEP(malloc(1)));
        return;
    }
    fork_in_two(depth - 1);
    fork_in_two(KEEP(depth) - 1);
    KEEP(0);
}
#endif

int run(void) {
#ifdef BUSY
    for (int round = 0; KEEP(round) < 3; round++) {
        NAME();
        if (KEEP(round) == 0)
            fork_in_two(14);
    }
#else
    NAME();
#endif
    return KEEP(0);
}
