/* idle processes COUNT: runs itself that often to do nothing, and prints the milliseconds of one.
 * idle threads COUNT: starts threads that allocate once and then wait, and prints the resident KiB
 *     of one. */
#include <pthread.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

extern char **environ;

static pthread_barrier_t all_idle;

static double milliseconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1e3 + now.tv_nsec / 1e6;
}

/* Unlike /proc/self/status, this file counts the pages one by one. */
static double resident_kib(void) {
    double kib;
    FILE *file = fopen("/proc/self/smaps_rollup", "r");
    if (!file || fscanf(file, "%*[^\n] Rss: %lf", &kib) != 1)
        abort();
    fclose(file);
    return kib;
}

static void *idle(void *unused) {
    void *volatile block = malloc(100);
    free(block);
    pthread_barrier_wait(&all_idle);
    pause();
    return unused;
}

int main(int argc, char **argv) {
    if (argc != 3)
        return 0;
    int count = atoi(argv[2]), is_threads = strcmp(argv[1], "threads") == 0;
    double (*measure)(void) = is_threads ? resident_kib : milliseconds, before = measure();
    pthread_barrier_init(&all_idle, NULL, count + 1);
    for (int i = 0; i < count; i++) {
        pthread_t thread;
        pid_t child;
        if (is_threads
                ? pthread_create(&thread, NULL, idle, NULL)
                : posix_spawn(&child, argv[0], NULL, NULL, (char *[]){argv[0], NULL}, environ) ||
                      wait(NULL) != child)
            abort();
    }
    if (is_threads)
        pthread_barrier_wait(&all_idle);
    printf("%f\n", (measure() - before) / count);
    return 0;
}
