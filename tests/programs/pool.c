/* Declares the slots of a pool, which lie inside a heap block, and leaves three of ten. */
#include "test.h"
#include <dripline.h>
#include <string.h>

int main(void) {
    char *pool = (char *)malloc(1000), long_name[5000];
    for (int i = 0; i < 10; i++)
        dripline_track("slot", pool + 100 * i, 100); // @slot
    for (int i = 3; i < 10; i++)
        dripline_untrack("slot", pool + 100 * i);
    dripline_untrack("slot", pool + 1);
    dripline_untrack("never tracked", pool);
    dripline_track(NULL, pool, 1);
    dripline_track("heap", pool, 1);
    memset(long_name, 'n', sizeof long_name - 1);
    long_name[sizeof long_name - 1] = 0;
    dripline_track(long_name, pool, 1);
    return 0;
}
