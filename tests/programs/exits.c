/* exits HOW ROUNDS: hazard 4. Three threads each leave a block and then allocate without end. Once
 * all have done ROUNDS, main ends that way. The handlers that belong to the ending free a block and
 * leave another. */
#include "test.h"
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#define THREADS 3

static sem_t busy;
static void *until_handler;

static void *churn(void *rounds) {
    KEEP(malloc(811)); // @thread
    for (long i = 0;; i++) {
        free(KEEP(malloc(32)));
        if (i == (long)rounds)
            sem_post(&busy);
    }
    return NULL;
}

static void handler(void) {
    free(until_handler);
    KEEP(malloc(813)); // @handler
    CHECK(write(1, "handler\n", 8) == 8);
}

int main(int argc, char **argv) {
    CHECK(argc == 3);
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    until_handler = malloc(812); // @until_handler
    sem_init(&busy, 0, 0);
    pthread_t thread;
    for (int i = 0; i < THREADS; i++)
        CHECK(!pthread_create(&thread, NULL, churn, (void *)atol(argv[2])));
    for (int i = 0; i < THREADS; i++)
        sem_wait(&busy);
    atexit(handler);
    at_quick_exit(handler);
    KEEP(malloc(814)); // @last
    if (strcmp(argv[1], "exit") == 0)
        exit(3);
    if (strcmp(argv[1], "quick_exit") == 0)
        quick_exit(4);
    if (strcmp(argv[1], "_exit") == 0)
        _exit(5);
    if (strcmp(argv[1], "abort") == 0)
        abort();
    if (strcmp(argv[1], "fault") == 0)
        *KEEP((volatile int *)NULL) = 0;
    raise(SIGKILL);
    return 0;
}
