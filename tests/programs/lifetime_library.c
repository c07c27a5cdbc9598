/* Hazard 2: a library whose constructor runs before dripline's, and its destructor after. */
#include "test.h"

static void *until_destructor, *until_exit;

static void at_exit(void) { free(until_exit); }

__attribute__((constructor)) static void first(void) {
    until_destructor = malloc(1);
    until_exit = malloc(2);
    atexit(at_exit);
    KEEP(malloc(401)); // @constructor
}

__attribute__((destructor)) static void last(void) {
    free(until_destructor);
    KEEP(malloc(402)); // @destructor
}

int linked(void) { return 0; }
