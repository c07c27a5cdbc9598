/* Hazard 1: a preloaded dlsym that allocates, and later frees or grows those blocks.
 * With HIDE_FIND_OBJECT it also plays a glibc before 2.35. */
#define _GNU_SOURCE
#include "test.h"
#include <dlfcn.h>
#include <string.h>

static char *to_free, *to_grow;

void *dlsym(void *handle, const char *name) {
    void *(*real)(void *, const char *) = dlvsym(RTLD_NEXT, "dlsym", "GLIBC_2.2.5");
    if (!to_free) {
        to_free = calloc(1, 20000);
        to_grow = strcpy(realloc(malloc(4), 16), "early");
        free(KEEP(malloc(8)));
        CHECK(to_free != NULL && to_free[19999] == 0);
    }
#ifdef HIDE_FIND_OBJECT
    if (strcmp(name, "_dl_find_object") == 0)
        return NULL;
#endif
    return KEEP(real(handle, name));
}

__attribute__((destructor)) static void later(void) {
    CHECK(to_free != NULL);
    free(to_free);
    to_grow = realloc(to_grow, 301); // @grown
    CHECK(strcmp(to_grow, "early") == 0);
}
