/* Runs for 400 ticks of 10 ms. With "leaks", each function named leak_ keeps growing; the others
 * only look as if they did. With a second argument, it ends by SIGTERM. */
#include "test.h"
#include <dripline.h>
#include <pthread.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum { TICKS = 400 };

static void *held[20000];
static int held_count;

static void hold(void *block) { held[held_count++] = KEEP(block); }

static void replace(void **slot, void *block) {
    free(*slot);
    *slot = KEEP(block);
}

NOINLINE static void *xmalloc(size_t bytes) { return KEEP(malloc(bytes)); }

NOINLINE static void leak_steadily(void) {
    hold(malloc(1000)); // @steady
}

NOINLINE static void leak_late(int tick) {
    if (tick >= TICKS / 2)
        hold(xmalloc(600));
}

NOINLINE static void leak_in_bursts(int tick) {
    for (int i = 0; i < 40 && tick % 40 == 20; i++)
        hold(xmalloc(400));
}

NOINLINE static void leak_when_busy(int tick) {
    static void *sessions[200];
    for (int i = 0; i < 50; i++) {
        void *session = KEEP(malloc(100 + rand() % 200));
        if (KEEP(i) == tick % 50)
            hold(session);
        else
            replace(&sessions[rand() % 200], session);
    }
}

NOINLINE static void leak_by_doubling(int tick) {
    static char *log;
    static int room = 1;
    if (tick == room)
        log = KEEP(realloc(log, 1000 * (room *= 2)));
}

NOINLINE static void leak_from_anywhere(void) { hold(malloc(128)); }

NOINLINE static void descend(int depth) {
    if (depth > 0)
        descend(depth - 1);
    else
        leak_from_anywhere();
    NO_TAIL_CALL();
}

NOINLINE static void leak_mappings(int tick) {
    if (tick % 4 == 0)
        CHECK(mmap(NULL, 4096, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) != MAP_FAILED);
}

NOINLINE static void leak_handles(int tick) {
    static char handles[TICKS];
    dripline_op_push("accept <b>");
    dripline_track("handle", &handles[tick], 1);
    dripline_op_pop();
}

NOINLINE static void warm_up(int tick) {
    if (tick < TICKS / 3)
        hold(xmalloc(5000));
}

NOINLINE static void cache(int tick) {
    static void *entries[TICKS / 2];
    replace(&entries[tick % (TICKS / 2)], xmalloc(3000));
}

NOINLINE static void sawtooth(int tick) {
    static void *batch[110];
    for (int i = 0; i < 110 && tick % 110 == 0; i++)
        replace(&batch[i], NULL);
    batch[tick % 110] = KEEP(malloc(4000));
}

NOINLINE static void step(int tick) {
    if (tick == 2 * TICKS / 3)
        hold(malloc(1 << 20));
}

static void *pool[TICKS];

NOINLINE static void fill_pool(void) {
    for (int i = 0; i < TICKS; i++)
        pool[i] = KEEP(malloc(2000));
}

NOINLINE static void renew_pool(int tick) { replace(&pool[tick], malloc(2000)); }

static void *do_nothing(void *unused) { return unused; }

int main(int argc, char **argv) {
    struct timespec due;
    clock_gettime(CLOCK_MONOTONIC, &due);
    fill_pool();
    if (getenv("RENEW")) {
        /* The pool is then none of the process's own. */
        int status = 0;
        if (!strcmp(getenv("RENEW"), "forked") && fork() != 0)
            return wait(&status) < 0 || status != 0;
        dripline_resume();
    }
    for (int tick = 0; tick < TICKS; tick++) {
        if (getenv("RESUME_AT") && tick == atoi(getenv("RESUME_AT")))
            dripline_resume();
        if (getenv("PAUSE_AT") && tick == atoi(getenv("PAUSE_AT")))
            dripline_pause();
        if (getenv("LABEL") && tick + 1 < TICKS)
            dripline_set_op(NULL, pool[tick + 1], "next");
        if (getenv("THREADS"))
            CHECK(pthread_create(&(pthread_t){0}, NULL, do_nothing, NULL) == 0);
        warm_up(tick), cache(tick), sawtooth(tick), step(tick), renew_pool(tick);
        if (argc > 1 && !strcmp(argv[1], "leaks")) {
            leak_steadily(), leak_late(tick), leak_in_bursts(tick), leak_when_busy(tick);
            leak_by_doubling(tick), descend(tick % 40), leak_mappings(tick), leak_handles(tick);
        }
        due.tv_nsec += 10000000;
        due.tv_sec += due.tv_nsec / 1000000000;
        due.tv_nsec %= 1000000000;
        clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &due, NULL);
    }
    if (argc > 2)
        raise(SIGTERM);
    while (held_count > 0)
        free(held[--held_count]);
    return 0;
}
