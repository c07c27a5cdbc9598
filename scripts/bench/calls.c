/* Prints the nanoseconds of one call, `malloc` or `free`, in the fastest of many batches. */
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

/* A batch allocates enough to have its share of samples. */
enum { BATCHES = 20, PAIRS = 500000 };

static void *volatile block;

static double nanoseconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1e9 + now.tv_nsec;
}

int main(void) {
    double best = 0;
    for (int batch = 0; batch < BATCHES; batch++) {
        double start = nanoseconds();
        for (int pair = 0; pair < PAIRS; pair++) {
            block = malloc(64);
            free(block);
        }
        double taken = nanoseconds() - start;
        best = batch == 0 || taken < best ? taken : best;
    }
    printf("%f\n", best / (2 * PAIRS));
    return 0;
}
