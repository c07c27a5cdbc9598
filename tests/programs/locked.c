/* locked iterate|constructor ROUNDS PLUGIN [LIBRARY]: hazard 18. In each round main takes a lock of
 * the loader's, in dl_iterate_phdr or in LIBRARY's constructor, leaves a block there, and waits for
 * a mutex. The mutex is a new thread's, which first leaves a block from the newly loaded PLUGIN.
 * Built with LIBRARY it is that library. */
#define _GNU_SOURCE
#include "test.h"
#include <dlfcn.h>
#include <link.h>
#include <pthread.h>
#include <string.h>
#include <unistd.h>

void under_lock(void);

#ifdef LIBRARY
__attribute__((constructor)) static void construct(void) {
    under_lock();
    NO_TAIL_CALL();
}
#else
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_barrier_t both;

NOINLINE void under_lock(void) {
    pthread_barrier_wait(&both);
    KEEP(malloc(871)); // @under_lock
    pthread_mutex_lock(&mutex);
    pthread_mutex_unlock(&mutex);
}

static int visit(struct dl_phdr_info *module, size_t size, void *unused) {
    (void)module, (void)size, (void)unused;
    under_lock();
    return 1;
}

static void *hold_mutex(void *run) {
    pthread_mutex_lock(&mutex);
    pthread_barrier_wait(&both);
    pthread_barrier_wait(&both);
    CHECK(((int (*)(void))run)() == 0);
    pthread_mutex_unlock(&mutex);
    return NULL;
}

int main(int argc, char **argv) {
    CHECK(argc >= 4);
    pthread_barrier_init(&both, NULL, 2);
    for (int i = atoi(argv[2]); i > 0; i--) {
        alarm(20); /* Ends a deadlock. */
        void *plugin = dlopen(argv[3], RTLD_NOW), *library;
        CHECK(plugin != NULL);
        pthread_t thread;
        CHECK(!pthread_create(&thread, NULL, hold_mutex, dlsym(plugin, "run")));
        pthread_barrier_wait(&both);
        if (strcmp(argv[1], "iterate") == 0)
            dl_iterate_phdr(visit, NULL);
        else
            CHECK((library = dlopen(argv[4], RTLD_NOW)) != NULL && dlclose(library) == 0);
        pthread_join(thread, NULL);
        dlclose(plugin);
    }
    return 0;
}
#endif
