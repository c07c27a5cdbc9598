/* Holds known amounts of resident memory of each kind, and prints what the kernel and glibc say
 * of it. With an argument, it has no threads: `fork` makes it a child that has inherited the rest,
 * and `hidden` one that may not be traced either. A second says for how many milliseconds that
 * lives. With FILLED in its environment, it touches all of its largest block. */
#include <malloc.h>
#include <pthread.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "test.h"

enum { MIB = 1 << 20, SMALL = 1024, THREADS = 3 };

static char globals[5 * MIB];
static void *small[32 * MIB / SMALL];
static pthread_barrier_t ready;

static void touch(void *memory, size_t bytes) { KEEP(memset(KEEP(memory), 1, bytes)); }

static void *deep(void *unused) {
    char frame[2 * MIB];
    touch(frame, sizeof frame);
    pthread_barrier_wait(&ready);
    pause();
    return unused;
}

static long resident(void) {
    char line[256];
    long kib = 0;
    FILE *file = fopen("/proc/self/smaps_rollup", "r");
    if (!file)
        return 0;
    while (fgets(line, sizeof line, file))
        sscanf(line, "Rss: %ld", &kib);
    fclose(file);
    return kib * 1024;
}

int main(int count, char **arguments) {
    /* Huge pages would make more resident than it touches. */
    prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0);
    touch(globals, sizeof globals);

    /* Side by side, so that the kernel joins them: 12 MiB of a mapping and 10 MiB of two blocks. */
    char *block = KEEP(malloc(256 * MIB));
    char *mapping = mmap(0, 64 * MIB, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    touch(malloc(8 * MIB), 8 * MIB);
    touch(block, getenv("FILLED") ? 256 * MIB : 2 * MIB);
    touch(mapping + 20 * MIB, 12 * MIB);

    /* 8 MiB stay alive, between 24 MiB that are freed. */
    size_t blocks = sizeof small / sizeof *small;
    for (size_t index = 0; index < blocks; index++)
        touch(small[index] = malloc(SMALL), SMALL);
    for (size_t index = 0; index < blocks; index++) {
        if (index % 4 != 3)
            free(small[index]);
    }

    if (count > 1) {
        if (!strcmp(arguments[1], "hidden"))
            prctl(PR_SET_DUMPABLE, 0);
        if (fork())
            return wait(NULL) < 0;
        free(KEEP(malloc(1)));
        usleep(1000 * (count > 2 ? atoi(arguments[2]) : 300));
    } else {
        pthread_attr_t attributes;
        pthread_attr_init(&attributes);
        pthread_attr_setstacksize(&attributes, 4 * MIB);
        pthread_barrier_init(&ready, NULL, THREADS + 1);
        for (int index = 0; index < THREADS; index++) {
            pthread_t thread;
            CHECK(pthread_create(&thread, &attributes, deep, NULL) == 0);
        }
        pthread_barrier_wait(&ready);
    }
    printf("%ld %zu\n", resident(), mallinfo2().fordblks);
}
