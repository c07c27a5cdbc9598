/* Pauses and resumes around blocks of known sizes. The argument names the scene. */
#define _GNU_SOURCE
#include "test.h"
#include <dlfcn.h>
#include <dripline.h>
#include <pthread.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

static void *volatile kept[10];

static void *map(size_t pages) {
    return mmap(NULL, pages * 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
}

static void *other_thread(void *nothing) {
    CHECK(!dripline_is_tracking());
    kept[0] = malloc(901);
    return nothing;
}

static NOINLINE void followed(void) {
    CHECK(dripline_is_tracking());
    void *freed = KEEP(malloc(101)), *unmapped = map(1), *remapped = map(2);
    dripline_op_push("grows");
    void *grown = KEEP(malloc(102)); // @grown
    dripline_op_pop();
    dripline_track("handle", (void *)8, 1);

    dripline_pause();
    dripline_pause();
    pthread_t thread;
    CHECK(pthread_create(&thread, NULL, other_thread, NULL) == 0);
    pthread_join(thread, NULL);
    free(freed);
    munmap(unmapped, 4096);
    dripline_untrack("handle", (void *)8);
    dripline_track("handle", (void *)16, 1);
    kept[1] = realloc(grown, 5002);
    kept[2] = mremap(remapped, 2 * 4096, 7 * 4096, MREMAP_MAYMOVE);
    kept[3] = realloc(KEEP(malloc(902)), 903);
    kept[4] = realloc(KEEP((void *)NULL), 904);
    kept[5] = map(3);
    void *unknown = KEEP(malloc(905));
    dripline_resume();

    CHECK(dripline_is_tracking());
    free(unknown);
    dripline_resume();
    kept[6] = malloc(103);
}

/* Only what was made during a pause holds these blocks. Of that, one block is lost too. */
static NOINLINE void held(void) {
    dripline_pause();
    void **block = kept[0] = malloc(64), **mapping = kept[1] = map(1);
    KEEP(malloc(906));
    void *library = dlopen("./keeper.so", RTLD_NOW);
    CHECK(library);
    void **(*place)(void) = (void **(*)(void))dlsym(library, "place");
    place();
    dripline_resume();
    *block = malloc(201);
    *mapping = malloc(202);
    *place() = malloc(203);
}

static NOINLINE void lose(void) { KEEP(malloc(301)); }

/* A child of a paused process is paused, even if its parent goes on first. */
static void forks(void) {
    dripline_pause();
    if (fork() == 0) {
        kept[0] = malloc(907);
        dripline_resume();
        kept[1] = malloc(401);
        exit(0);
    }
    dripline_resume();
    wait(NULL);
}

int main(int count, char **arguments) {
    for (int index = 1; index < count; index++) {
        const char *scene = arguments[index];
        if (!strcmp(scene, "followed"))
            followed();
        else if (!strcmp(scene, "held"))
            held();
        else if (!strcmp(scene, "lose"))
            lose();
        else if (!strcmp(scene, "forks"))
            forks();
        else if (!strcmp(scene, "resume"))
            dripline_resume();
        else if (!strcmp(scene, "keep"))
            kept[index] = malloc(500 + index);
        else if (!strcmp(scene, "exec"))
            CHECK(execv(arguments[0], &arguments[index]) == 0);
        else if (!strcmp(scene, "flicker"))
            for (int round = 0; round < 1000; round++)
                dripline_pause(), dripline_resume();
        else
            abort();
    }
}
