/* A service that does what each line of its input says, and answers "done". */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <pthread.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "test.h"

#define MOST_KEPT (1 << 22)
static void *kept_blocks[MOST_KEPT];
static size_t kept_count;

NOINLINE static void keep(size_t bytes) {
    CHECK(kept_count < MOST_KEPT);
    kept_blocks[kept_count++] = KEEP(calloc(1, bytes)); // @keep
}

NOINLINE static void lose(size_t bytes) {
    KEEP(malloc(bytes)); // @lose
}

NOINLINE static void wipe_stack(void) {
    char stack[16384];
    memset(stack, 0, sizeof stack);
    KEEP(&stack[0]);
}

static void *grow(void *bytes) {
    for (;; usleep(1000)) {
        memset(KEEP(malloc((size_t)bytes)), 1, (size_t)bytes); // @grow
    }
    return NULL;
}

static void *churn(void *unused) {
    for (size_t bytes = 1;; bytes = bytes % 5000 + 7) {
        unsigned char *block = KEEP(malloc(bytes));
        block[0] = (unsigned char)bytes;
        block = KEEP(realloc(block, bytes * 2));
        CHECK(block[0] == (unsigned char)bytes);
        free(block);
        if (bytes < 1000)
            usleep(100);
    }
    return unused;
}

static void obey(const char *verb, size_t count, size_t bytes) {
    pthread_t thread;
    if (!strcmp(verb, "grow"))
        CHECK(!pthread_create(&thread, NULL, grow, (void *)bytes));
    if (!strcmp(verb, "churn"))
        CHECK(!pthread_create(&thread, NULL, churn, NULL));
    for (size_t i = 0; i < count; i++) {
        if (!strcmp(verb, "keep"))
            keep(bytes);
        if (!strcmp(verb, "lose"))
            lose(bytes);
        if (!strcmp(verb, "pass"))
            free(KEEP(malloc(bytes)));
        if (!strcmp(verb, "release"))
            free(kept_blocks[--kept_count]);
        if (!strcmp(verb, "plugin")) {
            void *(*take)(size_t) = dlsym(dlopen("./libservice.so", RTLD_NOW), "take");
            KEEP(take(bytes));
        }
    }
    wipe_stack();
}

int main(void) {
    /* Yama lets only its ancestors trace a process, unless it says otherwise. */
    prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
    printf("%d\n", getpid());
    fflush(stdout);
    char line[100], verb[100];
    while (fgets(line, sizeof line, stdin)) {
        size_t count = 0, bytes = 0;
        CHECK(sscanf(line, "%s %zu %zu", verb, &count, &bytes) >= 1);
        obey(verb, count, bytes);
        if (!strcmp(verb, "where")) {
            /* The library that a call of this program's leads to. */
            void *target;
            __asm__ volatile("mov malloc@GOTPCREL(%%rip), %0" : "=r"(target));
            Dl_info info;
            CHECK(dladdr(target, &info));
            puts(strrchr(info.dli_fname, '/') + 1);
        } else {
            puts("done");
        }
        fflush(stdout);
    }
    CHECK(!ferror(stdin));
}
