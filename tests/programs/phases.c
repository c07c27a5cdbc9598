/* Three phases with a pause between them, for the views of time. It prints its workers' thread ids.
 * With a number, it starts that many children that each churn, the later ones more. With `twins`,
 * it makes two sites that differ only in their lines. */
#define _GNU_SOURCE
#include "test.h"
#include <dripline.h>
#include <pthread.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

void *config, *rows[50], *notes[30], *latest[3];

NOINLINE void load_config(void) { config = KEEP(malloc(7001)); }

NOINLINE void churn(int times) {
    for (int i = 0; i < times; i++)
        free(KEEP(malloc(33)));
}

NOINLINE void make_rows(void) {
    for (int i = 0; i < 50; i++)
        rows[i] = KEEP(malloc(10000));
}

NOINLINE void drop_most(void) {
    for (int i = 0; i < 30; i++)
        free(rows[i]);
}

NOINLINE void drop_more(void) {
    for (int i = 30; i < 45; i++)
        free(rows[i]);
}

struct worker {
    int first, count, size;
    long id;
};

NOINLINE void *remember(void *argument) {
    struct worker *worker = argument;
    worker->id = syscall(SYS_gettid);
    for (int i = 0; i < worker->count; i++)
        notes[worker->first + i] = KEEP(malloc(worker->size));
    return NULL;
}

NOINLINE void *make_child(void) { return KEEP(malloc(77)); }

NOINLINE void *lose(void *unused) {
    dripline_op_push("pay `<b>\n");
    void **head = KEEP(malloc(16));
    head[0] = make_child();
    KEEP(head);
    dripline_op_pop();
    return unused;
}

NOINLINE void map_two(void) {
    char *pages = mmap(NULL, 8 * 4096, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(pages != MAP_FAILED && munmap(pages, 2 * 4096) == 0);
}

NOINLINE void connect_all(void) {
    static char slots[4];
    for (int i = 0; i < 4; i++)
        dripline_track("connection", &slots[i], 100);
    dripline_untrack("connection", &slots[0]);
    NO_TAIL_CALL();
}

NOINLINE void finish(void) {
    for (int i = 0; i < 3; i++)
        latest[i] = KEEP(malloc(501));
}

/* Calls through a pointer have no number. */
NOINLINE int twins(void) {
    latest[0] = KEEP(KEEP(&malloc)(100));
    latest[1] = KEEP(KEEP(&malloc)(200));
    return 0;
}

static void in_thread(void *(*work)(void *), void *argument) {
    pthread_t thread;
    CHECK(pthread_create(&thread, NULL, work, argument) == 0 && pthread_join(thread, NULL) == 0);
}

static int in_children(int children) {
    for (int i = 1; i <= children; i++) {
        if (fork() == 0) {
            churn(10 * i);
            _exit(0);
        }
        CHECK(wait(NULL) > 0);
    }
    return 0;
}

int main(int argc, char **argv) {
    if (argc > 1)
        return atoi(argv[1]) ? in_children(atoi(argv[1])) : twins();
    struct worker workers[] = {{0, 20, 48, 0}, {20, 10, 96, 0}};

    load_config();
    churn(1000);
    usleep(200000);

    in_thread(remember, &workers[0]);
    in_thread(remember, &workers[1]);
    in_thread(lose, NULL);
    dripline_op_push("import");
    make_rows();
    dripline_op_pop();
    map_two();
    connect_all();
    usleep(200000);

    drop_most();
    drop_more();
    finish();
    printf("%ld %ld\n", workers[0].id, workers[1].id);
}
