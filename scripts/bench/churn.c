/* churn DEPTH THREADS PAIRS: malloc/free pairs from four sites, under DEPTH frames in all. */
#include <pthread.h>
#include <stdlib.h>

#define KEPT 64

static int depth;
static long pairs_each;

#define SITE(name, bytes)                                 \
    __attribute__((noinline)) static void *name(long i) { \
        char *block = malloc(bytes + (i & 7) * 8);        \
        block[0] = (char)i;                               \
        return block;                                     \
    }
SITE(tiny, 16)
SITE(small, 80)
SITE(medium, 200)
SITE(large, 600)

__attribute__((noinline)) static void churn(void) {
    static void *(*const volatile sites[])(long) = {tiny, small, medium, large};
    void *kept[KEPT] = {0};
    for (long i = 0; i < pairs_each; i++) {
        free(kept[i % KEPT]);
        kept[i % KEPT] = sites[i % 4](i);
    }
    for (int i = 0; i < KEPT; i++)
        free(kept[i]);
}

__attribute__((noinline)) static void descend(int frames) {
    if (frames > 1)
        descend(frames - 1);
    else
        churn();
    __asm__ volatile("");
}

static void *work(void *unused) {
    descend(depth - 2);
    return unused;
}

int main(int argc, char **argv) {
    if (argc != 4)
        return 2;
    int count = atoi(argv[2]);
    depth = atoi(argv[1]);
    pairs_each = atol(argv[3]) / count;
    pthread_t threads[count];
    for (int i = 1; i < count; i++)
        pthread_create(&threads[i], NULL, work, NULL);
    work(NULL);
    for (int i = 1; i < count; i++)
        pthread_join(threads[i], NULL);
    return 0;
}
