/* Three sites, two of them in one function. EDITED adds code above and between them. */
#include "test.h"

#ifdef EDITED
NOINLINE int added(int number) { return printf("%d\n", number); }
#line 500
#endif

NOINLINE void load(void) {
    KEEP(malloc(1101));
#ifdef EDITED
    added(1);
#line 600
#endif
    KEEP(malloc(1102));
}

int main(void) {
#ifdef EDITED
    added(2);
#line 700
#endif
    load();
#pragma GCC unroll 4
    for (int i = 0; i < 4; i++)
        KEEP(malloc(1103));
    return 0;
}
