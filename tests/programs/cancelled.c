/* cancelled deferred|async COUNT: hazard 21. Cancels that many threads that allocate. The clean-up
 * handler of each frees a block and leaves another.
 * "deferred": the request is pending from before the thread's first call, and no call acts on it.
 * "async": it strikes anywhere, while libc's malloc only uses the thread's cache and holds no lock.
 */
#include "test.h"
#include <pthread.h>
#include <semaphore.h>
#include <string.h>

static sem_t ready;
static int survivors;

static void clean_up(void *held) {
    free(held);
    KEEP(malloc(912)); // @clean_up
}

NOINLINE static void churn(int pairs) {
    while (pairs--)
        free(KEEP(malloc(40)));
}

static void *work(void *is_async) {
    if (!is_async)
        pthread_cancel(pthread_self());
    pthread_cleanup_push(clean_up, malloc(911));
    churn(KEEP(1000));
    survivors++;
    sem_post(&ready);
    if (is_async)
        pthread_setcanceltype(PTHREAD_CANCEL_ASYNCHRONOUS, NULL);
    for (;; pthread_testcancel())
        churn(KEEP(1000));
    pthread_cleanup_pop(0);
    return NULL;
}

int main(int argc, char **argv) {
    CHECK(argc == 3);
    long is_async = strcmp(argv[1], "async") == 0;
    sem_init(&ready, 0, 0);
    for (int i = atoi(argv[2]); i > 0; i--) {
        pthread_t thread;
        void *result;
        CHECK(!pthread_create(&thread, NULL, work, (void *)is_async));
        if (is_async) {
            sem_wait(&ready);
            nanosleep(&(struct timespec){.tv_nsec = 20000}, NULL);
            pthread_cancel(thread);
        }
        CHECK(!pthread_join(thread, &result) && result == PTHREAD_CANCELED);
    }
    printf("%d\n", survivors);
    return 0;
}
