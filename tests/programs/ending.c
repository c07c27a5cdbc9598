/* ending HOW: leaves a block, waits a fifth of a second, leaves another, and ends that way. */
#include "test.h"
#include <signal.h>
#include <string.h>
#include <unistd.h>

int main(int argc, char **argv) {
    CHECK(argc == 2);
    KEEP(malloc(801));
    usleep(200000);
    KEEP(malloc(802));
    if (strcmp(argv[1], "_exit") == 0)
        _exit(42);
    raise(atoi(argv[1]));
    return 0;
}
