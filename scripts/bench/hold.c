/* hold BLOCKS: leaves that many blocks of mixed sizes allocated, and frees as many on the way. */
#include <stdlib.h>

static void *volatile last;

int main(int argc, char **argv) {
    if (argc != 2)
        return 2;
    for (long i = atol(argv[1]); i > 0; i--) {
        last = malloc(16 + i % 7 * 16);
        free(last);
        last = malloc(16 + i % 5 * 16);
    }
    return 0;
}
