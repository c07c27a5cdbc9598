/* A server: for each line "PAIRS BYTES" of its input, it allocates and frees that often, leaves a
 * block of that size, and prints its resident memory in KiB. Bytes of 0 kill it. */
#include "test.h"
#include <signal.h>

static long resident(void) {
    long pages;
    FILE *status = fopen("/proc/self/statm", "r");
    CHECK(status && fscanf(status, "%*d %ld", &pages) == 1 && fclose(status) == 0);
    return pages * 4;
}

int main(void) {
    long pairs, bytes;
    while (scanf("%ld %ld", &pairs, &bytes) == 2) {
        while (pairs--)
            free(KEEP(malloc(24)));
        if (bytes == 0)
            raise(SIGKILL);
        KEEP(malloc(bytes)); // @left
        printf("%ld\n", resident());
        fflush(stdout);
    }
    return 0;
}
