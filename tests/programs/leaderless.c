/* leaderless LIBRARY ROUNDS: hazard 4. main ends by pthread_exit. The thread that goes on
 * allocates, loads and runs the library, and starts a last thread, whose return ends the process.
 */
#include "test.h"
#include <dlfcn.h>
#include <pthread.h>

static pthread_t leader, second;
static long rounds;

static void at_exit(void) {
    KEEP(malloc(824)); // @at_exit
    puts("done");
}

static void *last(void *unused) {
    CHECK(!pthread_join(second, NULL));
    KEEP(malloc(823)); // @last
    return unused;
}

static void *go_on(void *path) {
    void *from_main;
    CHECK(!pthread_join(leader, &from_main));
    for (long i = 0; i < rounds; i++)
        free(KEEP(malloc(32)));
    free(from_main);
    void *library = dlopen(path, RTLD_NOW);
    CHECK(library != NULL && ((int (*)(void))dlsym(library, "run"))() == 0);
    pthread_t thread;
    CHECK(!pthread_create(&thread, NULL, last, NULL));
    return NULL;
}

int main(int argc, char **argv) {
    CHECK(argc == 3);
    rounds = atol(argv[2]);
    leader = pthread_self();
    atexit(at_exit);
    KEEP(malloc(821)); // @main
    CHECK(!pthread_create(&second, NULL, go_on, argv[1]));
    pthread_exit(malloc(822));
}
