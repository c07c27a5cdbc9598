/* Hazard 20: a library that loads one plugin by its bare name, which only its own RUNPATH finds,
 * and one through $ORIGIN. An error of the loader's stays pending while each plugin allocates. */
#include "test.h"
#include <dlfcn.h>
#include <errno.h>
#include <string.h>

NOINLINE static void load(const char *name) {
    void *plugin = dlopen(name, RTLD_NOW);
    CHECK(plugin != NULL);
    int (*run_plugin)(void) = (int (*)(void))dlsym(plugin, "run");
    CHECK(dlopen("libabsent.so", RTLD_NOW) == NULL);
    errno = 4242;
    CHECK(run_plugin() == 0 && errno == 4242);
    const char *message = dlerror();
    CHECK(message != NULL);
    free(KEEP(malloc(strlen(message) + 1)));
    puts(message);
    CHECK(dlerror() == NULL);
}

int run(void) {
    load("libbare.so");
    load("$ORIGIN/../beside/liborigin.so");
    return 0;
}
