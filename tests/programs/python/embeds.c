/* Loads the library of Python that it is given, runs a script in it, and unloads it. It does all
 * that twice. Built with LINKED, it has the interpreter in it. */
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>

void *volatile kept;

int main(int count, char **words) {
    for (int round = 0; round < 2 && count == 3; round++) {
        void *library = dlopen(*words[1] ? words[1] : NULL, RTLD_NOW | RTLD_GLOBAL);
        if (!library)
            return puts(dlerror()), 1;
        ((void (*)(void))dlsym(library, "Py_Initialize"))();
        kept = malloc(66001 + round); // @between
        FILE *script = fopen(words[2], "r");
        int (*run)(FILE *, const char *) = dlsym(library, "PyRun_SimpleFile");
        if (run(script, words[2])) // @run
            return 1;
        fclose(script);
        free(kept);
        ((void (*)(void))dlsym(library, "Py_Finalize"))();
        dlclose(library);
        kept = malloc(66003);
        free(kept);
    }
    kept = malloc(66004); // @after
    return count != 3;
}
