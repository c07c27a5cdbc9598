/* Asks, and checks each answer against what it has done. The argument names the scene. */
#define _GNU_SOURCE
#include "test.h"
#include <dripline.h>
#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#define SAYS(words) CHECK(strstr(dripline_error(), words))

static dripline_totals totals(const char *resource, const char *op, const char *owner) {
    dripline_totals totals;
    CHECK(dripline_get_totals(resource, op, owner, &totals, sizeof totals) == DRIPLINE_OK);
    return totals;
}

static int changed(const char *snapshot, const char *resource, const char *op,
                   dripline_change expected) {
    dripline_change change;
    return dripline_change_since(snapshot, resource, op, &change, sizeof change) == DRIPLINE_OK &&
           !memcmp(&change, &expected, sizeof change);
}

static void counts(void) {
    dripline_totals before = totals(NULL, NULL, NULL), row;
    dripline_op_push("load");
    void *one = KEEP(malloc(100)), *other = KEEP(malloc(30));
    dripline_track("slot", one, 16);
    dripline_op_pop();
    free(other);
    other = KEEP(malloc(7));

    errno = EDOM;
    dripline_totals all = totals("heap", NULL, "native"), load = totals(NULL, "load", NULL);
    CHECK(errno == EDOM);
    CHECK(all.allocations == before.allocations + 3 && all.live_bytes == before.live_bytes + 107);
    CHECK(load.allocations == 2 && load.frees == 1 && load.live_blocks == 1);
    CHECK(load.allocated_bytes == 130 && load.freed_bytes == 30 && load.live_bytes == 100);
    CHECK(totals(NULL, "(unknown)", NULL).live_bytes == before.live_bytes + 7);
    CHECK(totals("slot", NULL, NULL).peak_bytes == 16);
    CHECK(totals(NULL, NULL, "java").allocations == 0);

    size_t index = 0, heap = 0, slots = 0;
    while (dripline_list_totals(index++, &row, sizeof row) == DRIPLINE_OK) {
        CHECK(!strcmp(row.owner, "native"));
        heap += strcmp(row.resource, "heap") ? 0 : row.live_bytes;
        slots += !strcmp(row.resource, "slot") && !strcmp(row.op, "load");
    }
    CHECK(heap == all.live_bytes && slots == 1);

    dripline_set_op(NULL, other, "load");
    CHECK(totals(NULL, "load", NULL).live_bytes == 107);
    dripline_untrack("slot", one);
    free(one);
    free(other);
    CHECK(totals(NULL, "load", NULL).live_blocks == 0);
}

static void finds(void) {
    dripline_resource found;
    dripline_op_push("pool");
    char *pool = KEEP(malloc(3 << 20));
    dripline_op_pop();
    dripline_track("slot", pool + 64, 32);
    usleep(30000);

    CHECK(dripline_find(NULL, pool + (2 << 20), &found, sizeof found) == DRIPLINE_OK);
    CHECK(found.address == pool && found.bytes == 3 << 20 && found.age_seconds > 0.02);
    CHECK(found.thread == (size_t)syscall(SYS_gettid) && !strcmp(found.resource, "heap"));
    CHECK(!strcmp(found.op, "pool") && !strcmp(found.owner, "native"));
    CHECK(dripline_find(NULL, pool + 70, &found, sizeof found) == DRIPLINE_OK);
    CHECK(found.address == pool + 64 && !strcmp(found.op, "(unknown)"));
    CHECK(dripline_find("heap", pool + 70, &found, sizeof found) == DRIPLINE_OK);
    CHECK(found.address == pool);
    CHECK(dripline_find(NULL, pool + (3 << 20), &found, sizeof found) == DRIPLINE_NOT_FOUND);
    CHECK(dripline_find(NULL, &found, &found, sizeof found) == DRIPLINE_NOT_FOUND);
    dripline_untrack("slot", pool + 64);
    free(pool);

    dripline_pause();
    pool = KEEP(calloc(1, 10));
    dripline_resume();
    CHECK(dripline_find(NULL, pool, &found, sizeof found) == DRIPLINE_NOT_FOUND);
    free(pool);
}

static void snapshots(void) {
    dripline_snapshot_info info;
    CHECK(dripline_alive_since(NULL) == DRIPLINE_UNKNOWN_SNAPSHOT);
    void *old = KEEP(malloc(11));
    dripline_snapshot("warm");
    CHECK(dripline_alive_since("warm") == 0);
    dripline_op_push("step");
    void *new = KEEP(malloc(500));
    free(KEEP(malloc(40)));
    dripline_op_pop();
    free(old);
    void *mapping = mmap(NULL, 8192, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    dripline_snapshot(NULL);

    CHECK(dripline_alive_since("warm") == 2 && dripline_alive_since("1") == 2);
    CHECK(dripline_alive_since(NULL) == 0 && dripline_alive_since("2") == 0);
    CHECK(changed("warm", NULL, NULL, (dripline_change){1, 500, 1, 11}));
    CHECK(changed("warm", "heap", "step", (dripline_change){1, 500, 0, 0}));
    CHECK(changed("warm", "heap", "(unknown)", (dripline_change){0, 0, 1, 11}));
    CHECK(changed("warm", "mapping", NULL, (dripline_change){1, 8192, 0, 0}));
    CHECK(changed("start", NULL, "step", (dripline_change){1, 500, 0, 0}));
    CHECK(dripline_alive_since("wram") == DRIPLINE_UNKNOWN_SNAPSHOT);
    SAYS("`wram`; the known ones are start, warm, 2");

    CHECK(dripline_list_snapshots(0, &info, sizeof info) == DRIPLINE_OK);
    CHECK(info.number == 1 && !strcmp(info.name, "warm"));
    CHECK(dripline_list_snapshots(1, &info, sizeof info) == DRIPLINE_OK);
    CHECK(info.number == 2 && !*info.name);
    CHECK(dripline_list_snapshots(2, &info, sizeof info) == DRIPLINE_NOT_FOUND);

    dripline_snapshot("warm");
    free(new);
    munmap(mapping, 8192);
    CHECK(changed("warm", NULL, NULL, (dripline_change){0, 0, 1, 500}));
    dripline_clear_snapshots();
    CHECK(dripline_list_snapshots(0, &info, sizeof info) == DRIPLINE_NOT_FOUND);
    CHECK(dripline_alive_since("warm") == DRIPLINE_UNKNOWN_SNAPSHOT);
}

static void bad_input(void) {
    static char name[100000];
    struct {
        dripline_change change;
        size_t later;
    } wide = {.later = 5};
    dripline_totals out;
    memset(name, 'x', sizeof name - 1);
    for (int count = 0; count < 300; count++)
        name[0] = 'a' + count % 26, name[1] = 'a' + count / 26, dripline_snapshot(name);
    CHECK(dripline_alive_since(name) == 0);
    CHECK(dripline_change_since("none", name, name, &wide.change, sizeof wide.change) ==
          DRIPLINE_UNKNOWN_SNAPSHOT);
    SAYS("earlier");
    CHECK(wide.change.added_blocks == (size_t)-1 && wide.later == 5);

    /* The structures of an older and of a newer header. */
    CHECK(dripline_change_since(name, NULL, NULL, &wide.change, sizeof(size_t)) == DRIPLINE_OK);
    CHECK(wide.change.added_blocks == 0 && wide.change.added_bytes == (size_t)-1);
    CHECK(dripline_change_since(name, NULL, NULL, &wide.change, sizeof wide) == DRIPLINE_OK);
    CHECK(wide.later == 0);

    CHECK(dripline_get_totals(NULL, NULL, NULL, NULL, sizeof out) == DRIPLINE_INVALID);
    CHECK(dripline_get_totals(NULL, NULL, NULL, &out, 0) == DRIPLINE_INVALID);
    CHECK(dripline_get_totals(NULL, NULL, "cobol", &out, sizeof out) == DRIPLINE_INVALID);
    CHECK(dripline_get_totals("heep", NULL, NULL, &out, sizeof out) == DRIPLINE_NOT_FOUND);
    SAYS("heap, mapping");
    CHECK(dripline_get_totals(NULL, name, NULL, &out, sizeof out) == DRIPLINE_NOT_FOUND);
    CHECK(out.live_bytes == (size_t)-1 && !*out.op);
    CHECK(dripline_list_totals((size_t)-1, &out, sizeof out) == DRIPLINE_NOT_FOUND);
    dripline_clear_snapshots();
}

static void reports(void) {
    dripline_snapshot("reports");
    dripline_op_push("reported");
    void *block = KEEP(malloc(4321)); // @reported
    dripline_op_pop();
    CHECK(dripline_report("json", "leaks", "now.json") == DRIPLINE_OK);
    CHECK(dripline_report(NULL, "all", NULL) == DRIPLINE_OK);
    free(block);
    CHECK(dripline_report("jsno", NULL, "now.json") == DRIPLINE_INVALID);
    SAYS("text, json");
    CHECK(dripline_report(NULL, "laeks", "now.json") == DRIPLINE_INVALID);
    CHECK(dripline_report(NULL, NULL, "no/such/folder") == DRIPLINE_FAILED);
    SAYS("cannot write no/such/folder");
    int ends[2], kept = dup(2);
    CHECK(pipe(ends) == 0 && close(ends[0]) == 0 && dup2(ends[1], 2) == 2);
    int code = dripline_report(NULL, NULL, NULL);
    CHECK(dup2(kept, 2) == 2 && code == DRIPLINE_FAILED);
    SAYS("it is closed");
    CHECK(dripline_alive_since("reports") == 0);
}

static void *ask_often(void *number) {
    char op[20];
    void *blocks[50];
    snprintf(op, sizeof op, "thread %zu", (size_t)number);
    dripline_op_push(op);
    for (size_t count = 1; count <= 50; count++) {
        blocks[count - 1] = KEEP(malloc((size_t)number));
        CHECK(totals(NULL, op, NULL).live_bytes == count * (size_t)number);
        CHECK(dripline_alive_since(op) == DRIPLINE_UNKNOWN_SNAPSHOT);
        SAYS(op);
    }
    for (size_t count = 0; count < 50; count++)
        free(blocks[count]);
    return NULL;
}

static _Atomic int handled;

static void ask_in_handler(int signal) {
    if (signal == SIGALRM && handled++ < 100)
        totals(NULL, NULL, NULL);
}

/* Threads, signal handlers and children ask at once. */
static void crowd(void) {
    pthread_t threads[8];
    signal(SIGALRM, ask_in_handler);
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 500}, {0, 500}}, NULL);
    for (size_t number = 1; number <= 8; number++)
        CHECK(pthread_create(&threads[number - 1], NULL, ask_often, (void *)number) == 0);
    for (int round = 0, status; round < 5; round++) {
        if (fork() == 0) {
            free(KEEP(malloc(77)));
            _exit(totals(NULL, NULL, NULL).allocated_bytes != 77);
        }
        CHECK(wait(&status) > 0 && status == 0);
    }
    for (size_t index = 0; index < 8; index++)
        pthread_join(threads[index], NULL);
    setitimer(ITIMER_REAL, &(struct itimerval){0}, NULL);
    int status;
    if (vfork() == 0)
        _exit(-dripline_alive_since("start"));
    CHECK(wait(&status) > 0 && WEXITSTATUS(status) == -DRIPLINE_FAILED);
}

/* Prints what comes of each question where none can be answered in full. */
static void codes(void) {
    dripline_totals out;
    dripline_change change;
    dripline_snapshot("one");
    int first = dripline_get_totals(NULL, NULL, NULL, &out, sizeof out);
    CHECK(dripline_change_since("one", NULL, NULL, &change, sizeof change) == first);
    CHECK(dripline_alive_since("one") == first);
    if (first != DRIPLINE_INCOMPLETE && first != DRIPLINE_OK) {
        CHECK(out.live_blocks == (size_t)-1 && change.added_bytes == (size_t)-1 && !*out.op);
        CHECK(dripline_report(NULL, NULL, "never") == first && access("never", F_OK) != 0);
    }
    printf("%d %d %s\n", dripline_is_tracking(), first, dripline_error());
}

/* Ends the dripline that started it while it stands still, so that a question is left open. */
static void *end_collector(void *pid) {
    usleep(50000);
    kill((size_t)pid, SIGKILL);
    return NULL;
}

static void orphan(void) {
    pthread_t thread;
    totals(NULL, NULL, NULL);
    kill(getppid(), SIGSTOP);
    usleep(50000);
    CHECK(pthread_create(&thread, NULL, end_collector, (void *)(size_t)getppid()) == 0);
    long code;
    while ((code = dripline_alive_since("start")) >= 0)
        continue;
    printf("%ld\n", code);
}

int main(int count, char **arguments) {
    const char *scene = count > 1 ? arguments[1] : "";
    if (!strcmp(scene, "codes"))
        codes();
    else if (!strcmp(scene, "orphan"))
        orphan();
    else if (!strcmp(scene, "crowd"))
        crowd();
    else
        snapshots(), counts(), finds(), bad_input(), reports();
}
