/* gaps BLOCKS: keeps that many blocks, and prints its pid. From the first byte of its input to the
 * end, a thread allocates every 10 microseconds without ever sleeping. Then it prints that thread's
 * longest gap in seconds, and how often it had to wait for something other than a processor. */
#define _GNU_SOURCE
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <time.h>
#include <unistd.h>

static void **volatile head;
static atomic_bool is_over;

static double seconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec + now.tv_nsec / 1e9;
}

static long waits(void) {
    struct rusage usage;
    getrusage(RUSAGE_THREAD, &usage);
    return usage.ru_nvcsw;
}

static void allocate(void) {
    void *volatile block = malloc(64);
    free(block);
}

static void *loop(void *unused) {
    /* A thread's first call sets up its arena and its ring. */
    allocate();
    long waits_before = waits();
    double longest = 0, last = seconds(), due = last;
    while (!is_over) {
        if (last >= due) {
            allocate();
            due = last + 10e-6;
        }
        double now = seconds();
        longest = now - last > longest ? now - last : longest;
        last = now;
    }
    printf("%f %ld\n", longest, waits() - waits_before);
    return unused;
}

int main(int argc, char **argv) {
    if (argc != 2)
        return 2;
    for (long i = atol(argv[1]); i > 0; i--) {
        void **block = malloc(32);
        *block = head;
        head = block;
    }
    printf("%d\n", getpid());
    fflush(stdout);
    pthread_t thread;
    if (getchar() == EOF || pthread_create(&thread, NULL, loop, NULL))
        return 1;
    while (getchar() != EOF)
        continue;
    is_over = 1;
    return pthread_join(thread, NULL);
}
