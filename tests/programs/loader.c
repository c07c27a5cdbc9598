/* loader LIBRARY...: loads each in turn, out of the global scope, calls its run() and unloads it.
 * It prints where each run() was. */
#include "test.h"
#include <dlfcn.h>

int main(int argc, char **argv) {
    CHECK(dlerror() == NULL);
    for (int i = 1; i < argc; i++) {
        void *library = dlopen(argv[i], RTLD_NOW | RTLD_LOCAL);
        CHECK(library != NULL);
        int (*run)(void) = (int (*)(void))dlsym(library, "run");
        CHECK(dlsym(library, "absent") == NULL);
        CHECK(run() == 0); // @run
        CHECK(dlerror() != NULL);
        printf("%p\n", (void *)run);
        dlclose(library);
    }
    return 0;
}
