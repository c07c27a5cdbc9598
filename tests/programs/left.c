/* Checks each answer of dripline_left_since against what it has done, and prints one text. */
#include "test.h"
#include <dripline.h>
#include <pthread.h>
#include <string.h>
#include <sys/mman.h>

static dripline_left left;

static int is_left(const char *snapshot, unsigned flags, size_t resources, size_t bytes) {
    return dripline_left_since(snapshot, flags, &left, sizeof left) == DRIPLINE_OK &&
           left.resources == resources && left.bytes == bytes;
}

static NOINLINE void *accepted(void) { return KEEP(malloc(77)); }

static void *elsewhere(void *unused) {
    (void)unused;
    return KEEP(malloc(500));
}

int main(void) {
    void *before = KEEP(malloc(10)), *rows[3], *others;
    dripline_snapshot("one");
    if (dripline_left_since("one", 0, &left, sizeof left) == DRIPLINE_ABSENT)
        return left.resources == (size_t)-1 && !*left.text ? 3 : 1;
    free(before);
    free(KEEP(malloc(20)));
    KEEP(accepted());
    dripline_ignore(KEEP(malloc(30)));
    CHECK(is_left("one", 0, 0, 0) && left.sites == 0 && !*left.text);

    dripline_op_push("load");
    for (volatile int row = 0; row < 3; row++)
        rows[row] = KEEP(malloc(1000)); // @rows
    dripline_op_pop();
    CHECK(is_left(NULL, 0, 3, 3000) && left.sites == 1);
    /* The buffer of stdout is libc's own. */
    printf("%s", left.text);
    CHECK(is_left(NULL, 0, 3, 3000));

    pthread_t thread;
    dripline_snapshot("two");
    CHECK(!pthread_create(&thread, NULL, elsewhere, NULL) && !pthread_join(thread, &others));
    CHECK(KEEP(mmap(NULL, 8192, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0)) != MAP_FAILED);
    dripline_track("slot", rows[0], 16);
    CHECK(is_left("two", 0, 3, 8692) && strstr(left.text, "of slot"));
    CHECK(is_left("two", DRIPLINE_THIS_THREAD | DRIPLINE_NEVER_CLOSED, 2, 8192));
    CHECK(is_left("start", 0, 6, 11692));

    dripline_snapshot("three");
    for (char op[] = "1"; *op <= '8'; ++*op) {
        dripline_op_push(op);
        KEEP(malloc(1));
        dripline_op_pop();
    }
    CHECK(is_left("three", 0, 8, 8) && left.sites == 8 && strstr(left.text, "3 more sites"));

    CHECK(dripline_left_since("none", 0, &left, sizeof left) == DRIPLINE_UNKNOWN_SNAPSHOT);
    CHECK(left.resources == (size_t)-1 && !*left.text);
    CHECK(dripline_left_since("one", 4, &left, sizeof left) == DRIPLINE_INVALID);
    CHECK(dripline_left_since("one", 0, NULL, sizeof left) == DRIPLINE_INVALID);
    dripline_pause();
    CHECK(dripline_left_since("three", 0, &left, sizeof left) == DRIPLINE_INCOMPLETE);
    CHECK(left.resources == 8);
    dripline_resume();
}
