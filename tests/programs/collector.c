/* collector stop|kill|scribble SEED: does that to its collector or its rings, then makes far more
 * events than the rings hold, leaves one block and says that it is done. */
#include "test.h"
#include <pthread.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

#define PAIRS 2000000

static void churn(long pairs) {
    while (pairs--)
        free(KEEP(malloc(24)));
}

static void *continue_later(void *collector) {
    sleep(3);
    kill((long)collector, SIGCONT);
    return NULL;
}

/* Seed 0 spoils events that have not been read; the others hit the control block and chunks. */
static void scribble(unsigned seed) {
    char line[512];
    unsigned long start = 0, end = 0;
    FILE *maps = fopen("/proc/self/maps", "r");
    while (fgets(line, sizeof line, maps))
        if (strstr(line, ".rings"))
            CHECK(sscanf(line, "%lx-%lx", &start, &end) == 2);
    CHECK(start != 0);
    kill(getppid(), SIGSTOP);
    churn(10000);
    unsigned char *rings = (unsigned char *)start;
    if (seed == 0)
        memset(rings + 8 * 4096, 0xfc, 8 * 4096);
    for (int i = seed ? 200 : 0; i > 0; i--)
        rings[rand_r(&seed) % 30 * 4096 + rand_r(&seed) % 512] = rand_r(&seed);
    kill(getppid(), SIGCONT);
}

int main(int argc, char **argv) {
    CHECK(argc >= 2);
    pthread_t waker;
    if (strcmp(argv[1], "stop") == 0) {
        pthread_create(&waker, NULL, continue_later, (void *)(long)getppid());
        kill(getppid(), SIGSTOP);
    } else if (strcmp(argv[1], "kill") == 0) {
        kill(getppid(), SIGKILL);
    } else {
        scribble(atoi(argv[2]));
    }
    churn(PAIRS);
    KEEP(malloc(901)); // @last
    CHECK(write(1, "done\n", 5) == 5);
    if (strcmp(argv[1], "stop") == 0)
        pthread_join(waker, NULL);
    return 0;
}
