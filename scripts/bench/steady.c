/* steady LIVE PAIRS: holds LIVE blocks, and replaces one that it picks at random, PAIRS times. */
#include <stdlib.h>

int main(int argc, char **argv) {
    if (argc != 3)
        return 2;
    unsigned long live = strtoul(argv[1], NULL, 10), noise = 1;
    static void **volatile blocks;
    blocks = calloc(live, sizeof *blocks);
    for (unsigned long i = 0; i < live; i++)
        blocks[i] = malloc(16 + i % 5 * 16);
    for (long i = atol(argv[2]); i > 0; i--) {
        noise = noise * 6364136223846793005UL + 1442695040888963407UL;
        unsigned long pick = (noise >> 32) * live >> 32;
        free(blocks[pick]);
        blocks[pick] = malloc(16 + pick % 5 * 16);
    }
    return 0;
}
