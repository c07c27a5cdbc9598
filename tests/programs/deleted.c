/* deleted unlink|replace|deep|apart LIBRARY [OTHER]: hazards 14 and 19. Loads the library, and at
 * once deletes its file, or puts the other in its place and loads that too. Only then does it call
 * run(). "deep" and "apart" load it with RTLD_DEEPBIND and with dlmopen. */
#define _GNU_SOURCE
#include "test.h"
#include <dlfcn.h>
#include <string.h>
#include <unistd.h>

static void call(void *library) {
    CHECK(library != NULL && ((int (*)(void))dlsym(library, "run"))() == 0);
    dlclose(library);
}

int main(int argc, char **argv) {
    CHECK(argc >= 3 && dlopen("./absent.so", RTLD_NOW | RTLD_DEEPBIND) == NULL);
    int flags = RTLD_NOW | (strcmp(argv[1], "deep") == 0 ? RTLD_DEEPBIND : 0);
    void *library = strcmp(argv[1], "apart") == 0 ? dlmopen(LM_ID_NEWLM, argv[2], flags)
                                                  : dlopen(argv[2], flags);
    CHECK(strcmp(argv[1], "unlink") != 0 || unlink(argv[2]) == 0);
    CHECK(argc == 3 || rename(argv[3], argv[2]) == 0);
    call(library);
    if (argc == 4)
        call(dlopen(argv[2], flags));
    return 0;
}
