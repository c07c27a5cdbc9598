/* Allocates from as many distinct stacks as its argument says, and loses a third of the blocks. */
#include <stdlib.h>

#define DEPTH 12
#define TEN(each, prefix)                                                           \
    each(prefix##0) each(prefix##1) each(prefix##2) each(prefix##3) each(prefix##4) \
        each(prefix##5) each(prefix##6) each(prefix##7) each(prefix##8) each(prefix##9)
#define ALL(each) TEN(each, parse_) TEN(each, plan_) TEN(each, fetch_) TEN(each, render_)
#define COUNT 40

typedef void *Step(unsigned long path, unsigned long noise, int depth);
static Step *const steps[COUNT];

/* The outer frames spell the stack's number. The inner ones follow from it, so few are shared. */
#define DEFINE(name)                                                                     \
    static void *name(unsigned long path, unsigned long noise, int depth) {              \
        noise = noise * 6364136223846793005UL + 1442695040888963407UL;                   \
        unsigned long next = depth < 8 ? path % 6 + depth * 4 : (noise >> 33) % COUNT;   \
        void *volatile block = depth == DEPTH ? malloc(16 + (4096 >> (noise >> 40) % 9)) \
                                              : steps[next](path / 6, noise, depth + 1); \
        return block;                                                                    \
    }
#define NAME(name) name,
ALL(DEFINE)
static Step *const steps[COUNT] = {ALL(NAME)};

int main(int argc, char **argv) {
    unsigned long stacks = argc > 1 ? strtoul(argv[1], NULL, 10) : 0;
    static void **volatile kept;
    kept = calloc(stacks + 1, sizeof *kept);
    for (unsigned long path = 0; path < stacks; path++) {
        void *block = steps[0](path, path, 0);
        if (path % 3 == 1)
            kept[path] = block;
        else if (path % 3 == 2)
            free(block);
    }
    return 0;
}
