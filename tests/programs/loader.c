/* loader LIBRARY...: loads each in turn, out of the global scope, calls its run() and unloads it.
 * It prints where each run() was. "!LIBRARY" deletes the file once it has run. */
#include "test.h"
#include <dlfcn.h>
#include <unistd.h>

int main(int argc, char **argv) {
    CHECK(dlerror() == NULL);
    for (int i = 1; i < argc; i++) {
        const char *path = argv[i] + (argv[i][0] == '!');
        void *library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
        CHECK(library != NULL);
        int (*run)(void) = (int (*)(void))dlsym(library, "run");
        CHECK(dlsym(library, "absent") == NULL);
        CHECK(run() == 0); // @run
        CHECK(dlerror() != NULL);
        printf("%p\n", (void *)run);
        if (path != argv[i]) {
            sleep(1);
            CHECK(unlink(path) == 0);
        }
        dlclose(library);
    }
    return 0;
}
