/* A parent that ends at once, and a child that leaves a block. */
#include "test.h"
#include <unistd.h>

int main(void) {
    if (fork() == 0)
        KEEP(malloc(704));
    _exit(0);
}
