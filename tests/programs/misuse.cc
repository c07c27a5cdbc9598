// Misuses the heap in the way that its argument names.
#include <dripline.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include <string>

#include "test.h"

extern "C" void *__libc_malloc(size_t);

static char global[64];

NOINLINE static char *make(size_t bytes) {
    char *block = KEEP((char *)malloc(bytes)); // @made
    printf("%p\n", block);
    fflush(stdout);
    return block;
}

NOINLINE static void release(void *block) {
    free(KEEP(block)); // @freed
    NO_TAIL_CALL();
}

NOINLINE static void misuse(void *block) {
    free(KEEP(block)); // @misused
    // Otherwise the compiler would make one function of the two.
    KEEP(1);
}

NOINLINE static void mix_families() {
    for (int round = 0; round < 3; round++) {
        free(KEEP((void *)new int[10])); // @array
    }
    delete KEEP((int *)malloc(4)); // @malloc
    delete[] KEEP(new char);       // @single
    NO_TAIL_CALL();
}

int main(int, char **arguments) {
    std::string how = arguments[1];
    if (how == "double") {
        char *block = make(64);
        release(block);
        misuse(block);
    } else if (how == "late") {
        // Thousands of other frees come in between. glibc lets this one pass.
        static char *others[5000];
        char *block = make(40);
        for (auto &other : others)
            other = KEEP((char *)malloc(200));
        release(block);
        for (auto &other : others)
            free(other);
        memset(KEEP(block) + 8, 0, 8);
        misuse(block);
        _exit(0);
    } else if (how == "interior") {
        misuse(make(64) + 17);
    } else if (how == "invalid") {
        misuse(global + 17);
    } else if (how == "realloc") {
        char *block = make(64);
        release(block);
        KEEP(realloc(KEEP(block), 48)); // @resized
        _exit(0);
    } else if (how == "families") {
        mix_families();
    } else if (how == "child") {
        if (fork() == 0) {
            char *block = make(64);
            release(block);
            misuse(block);
        }
        wait(nullptr);
    } else if (how == "paused") {
        release(make(64));
        dripline_pause();
        char *unseen[] = {make(64), make(5000)};
        dripline_resume();
        release(unseen[0]);
        release(unseen[1]);
    } else if (how == "kept") {
        // More small blocks go after the large one than the history has room for.
        static char *others[50000];
        make(64);
        release(make(4 << 20));
        release(make(3000));
        make(3000);
        for (auto &other : others)
            other = KEEP((char *)malloc(8));
        for (auto &other : others)
            free(other);
    } else if (how == "declared") {
        dripline_track("slot", global, 64); // @tracked
        dripline_untrack("slot", global);   // @untracked
        dripline_untrack("slot", global);   // @again
        dripline_untrack("slot", &how);     // @unknown
    }
#ifdef DIRECT
    release(__libc_malloc(64));
#endif
}
