/* A library whose static function lies right after an exported one. Stripped, it has no name. */
#include "test.h"

int innocent(void) { return 7; }

NOINLINE static void guilty(void) {
    KEEP(malloc(1003)); // @guilty
}

int run(void) {
    guilty();
    return KEEP(0);
}
