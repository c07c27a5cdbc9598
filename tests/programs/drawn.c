/* Has something for each view to draw. With "more", a child loses a block, and a handle that was
 * never tracked is given back. A second argument is the name of everything that has one. */
#include "test.h"
#include <dripline.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

static void *cache[5], *early, *scripted[2];
static char handles[3];

NOINLINE static void lose_rows(void) {
    for (int i = 0; i < KEEP(3); i++)
        KEEP(calloc(1, 1000)); // @rows
}

NOINLINE static void lose_table(void) { KEEP(calloc(1, 5000)); }

NOINLINE static void load(void) {
    lose_rows();
    lose_table();
    NO_TAIL_CALL();
}

NOINLINE void keep_cache(void) {
    for (int i = 0; i < KEEP(5); i++)
        cache[i] = KEEP(calloc(1, 4000));
    KEEP(&cache[0]);
}

NOINLINE static void warm_up(void) { early = KEEP(malloc(700)); }

NOINLINE static void drop(void *block) {
    free(block);
    NO_TAIL_CALL();
}

static inline __attribute__((always_inline)) void *scrap(void) { return KEEP(malloc(64)); }

NOINLINE static void churn(void) {
    for (int i = 0; i < KEEP(200); i++)
        drop(scrap());
}

NOINLINE static void spike(void) {
    free(KEEP(malloc(100000)));
    NO_TAIL_CALL();
}

NOINLINE static void script(int index, size_t bytes, const char *owner, const char *stack) {
    scripted[index] = KEEP(calloc(1, bytes));
    dripline_set_stack(NULL, scripted[index], owner, stack);
    KEEP(&scripted[0]);
}

NOINLINE static void open_handles(const char *kind) {
    for (int i = 0; i < KEEP(2); i++)
        dripline_track(kind, &handles[i], 0);
}

NOINLINE static void lose_in_child(void) { KEEP(calloc(1, 77)); }

int main(int argc, char **argv) {
    const char *name = argc > 2 ? argv[2] : NULL;
    int has_more = argc > 1 && strcmp(argv[1], "more") == 0;
    if (has_more && fork() == 0) {
        lose_in_child();
        return 0;
    }
    wait(NULL);
    warm_up();
    dripline_snapshot(name ? name : "warm");
    drop(early);
    dripline_op_push(name ? name : "loading");
    load();
    dripline_op_pop();
    keep_cache();
    churn();
    script(0, 2400, "python", name ? name : "fit (model.py:12)\n<module> (model.py:40)");
    script(1, 1500, "java", "Shop.open (Shop.java:7)\nShop.main (Shop.java:3)");
    open_handles(name ? name : "file");
    if (has_more)
        dripline_untrack(name ? name : "file", &handles[2]);
    spike();
    return 0;
}
