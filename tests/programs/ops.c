/* Makes blocks of known sizes in known ops. Each size is made once. */
#define _GNU_SOURCE
#include "test.h"
#include <dripline.h>
#include <pthread.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

static void *volatile kept[200];
static _Atomic int count;

static NOINLINE void *make(size_t bytes) { return kept[count++] = KEEP(malloc(bytes)); }

static void nested(void) {
    make(1001);
    dripline_op_push("outer");
    make(1002);
    dripline_op_push("inner");
    make(1003);
    kept[count++] = mmap(NULL, 3 * 4096, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    dripline_track("handle", (void *)8, 1004);
    dripline_op_pop();
    make(1005);
    dripline_op_pop();
    make(1006);
}

static void bad_names(void) {
    static char name[1 << 20];
    for (int pop = 0; pop < 5; pop++)
        dripline_op_pop();
    dripline_op_push("around");
    dripline_op_push(NULL);
    dripline_op_push("");
    make(1101);
    dripline_op_pop();
    dripline_op_pop();
    make(1102);
    dripline_op_pop();
    make(1103);

    /* Each letter has two bytes, so the limit falls inside one. */
    for (size_t at = 0; at + 2 < sizeof name; at += 2)
        memcpy(name + at, "\xc3\xa9", 2);
    dripline_op_push(name);
    dripline_snapshot(name);
    make(1104);
    dripline_op_pop();
    dripline_op_push("\x1b[2J\n\xff");
    make(1105);
    dripline_op_pop();

    for (int depth = 1; depth <= 100000; depth++) {
        snprintf(name, 20, "depth %d", depth);
        dripline_op_push(name);
    }
    make(1106);
    for (int depth = 100000; depth > 2; depth--)
        dripline_op_pop();
    make(1107);
    dripline_op_pop();
    dripline_op_pop();

    dripline_untrack("handle", (void *)16);
    dripline_untrack("never tracked", (void *)8);
    dripline_untrack(NULL, NULL);
    dripline_set_op("never tracked", (void *)8, "nobody's");
    dripline_set_op(NULL, NULL, NULL);
    dripline_snapshot(NULL);
}

static void afterwards(void) {
    dripline_set_op(NULL, make(1201), "named later");
    dripline_op_push("taken back");
    dripline_set_op("heap", make(1202), NULL);
    dripline_op_pop();
    dripline_track("handle", (void *)24, 1203);
    dripline_set_op("handle", (void *)24, "named later");
}

/* It ends inside its op, and the next thread gets its ring. */
static void *careless(void *bytes) {
    make((size_t)bytes);
    dripline_op_push("left open");
    make((size_t)bytes + 1);
    return NULL;
}

static void threads(void) {
    dripline_op_push("main's");
    for (size_t bytes = 1300; bytes < 1340; bytes += 2) {
        pthread_t thread;
        CHECK(pthread_create(&thread, NULL, careless, (void *)bytes) == 0);
        pthread_join(thread, NULL);
    }
    make(1399);
    dripline_op_pop();
}

static volatile size_t handled;

static void handle(int signal) {
    if (handled == 200)
        return;
    dripline_track("in handler", (void *)++handled, signal == SIGPROF);
    dripline_op_push("handler's");
    dripline_track("in handler's op", (void *)handled, 1);
    dripline_op_pop();
}

/* Most signals land in a hook, where the handler has to borrow a ring. */
static void signals(void) {
    dripline_op_push("interrupted");
    signal(SIGALRM, handle);
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 100}, {0, 100}}, NULL);
    for (int round = 0; handled < 200; round++) {
        if (round < 2000000)
            free(KEEP(malloc(8)));
    }
    setitimer(ITIMER_REAL, &(struct itimerval){0}, NULL);
    make(1401);
    dripline_op_pop();
}

static void forks(void) {
    dripline_op_push("before");
    dripline_op_push("forking");
    if (fork() == 0) {
        make(1501);
        dripline_op_pop();
        make(1502);
        exit(0);
    }
    dripline_op_pop();
    dripline_op_pop();
    wait(NULL);
}

int main(void) {
    nested();
    bad_names();
    afterwards();
    threads();
    signals();
    forks();
    puts("done");
}
