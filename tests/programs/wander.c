/* Four threads take seeded random walks through functions with frames of equal and of varying size,
 * so that stacks keep meeting their predecessors at the same addresses by other ways. */
#include "test.h"
#include <alloca.h>
#include <pthread.h>

typedef void step(unsigned *seed, int depth);
static step *const steps[6];

#define STEP(name, prologue)                                        \
    NOINLINE static void name(unsigned *seed, int depth) {          \
        prologue;                                                   \
        for (int calls = rand_r(seed) % 3; calls && depth; calls--) \
            steps[rand_r(seed) % 6](seed, depth - 1);               \
        if (rand_r(seed) % 3 == 0)                                  \
            free(KEEP(malloc(__LINE__)));                           \
    }
STEP(plain, )
STEP(twin, )
STEP(wide, char room[48]; KEEP((void *)room))
STEP(wide_twin, char room[48]; KEEP((void *)room))
STEP(varying, KEEP(alloca(rand_r(seed) % 8 * 16)))
STEP(varying_twin, KEEP(alloca(rand_r(seed) % 8 * 16)))
static step *const steps[6] = {plain, twin, wide, wide_twin, varying, varying_twin};

static void *work(void *first) {
    unsigned seed = (unsigned long)first;
    for (int i = 0; i < 20000; i++)
        varying(&seed, 8);
    return NULL;
}

int main(void) {
    pthread_t threads[4];
    for (long i = 0; i < 4; i++)
        pthread_create(&threads[i], NULL, work, (void *)i);
    for (int i = 0; i < 4; i++)
        pthread_join(threads[i], NULL);
    return 0;
}
