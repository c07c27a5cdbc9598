/* Attaches stacks to its resources, and checks the answers about their owners. With an owner and a
 * file, it attaches that file's text to 40 blocks that it loses. */
#include "test.h"
#include <dripline.h>
#include <errno.h>
#include <string.h>
#include <sys/mman.h>

static char text[DRIPLINE_MAX_STACK + 2];
static void *volatile held[4];

static NOINLINE void *make(size_t bytes) {
    return KEEP(malloc(bytes)); // @make
}

static int lose(const char *owner, const char *path) {
    FILE *file = fopen(path, "rb");
    CHECK(file && fread(text, 1, sizeof text - 1, file) < sizeof text && fclose(file) == 0);
    for (volatile int count = 0; count < 40; count++) {
        int code = dripline_set_stack(NULL, make(777), owner, text);
        if (code != DRIPLINE_OK)
            return fprintf(stderr, "%d: %s\n", code, dripline_error()), 1;
    }
    return 0;
}

static void check_totals(const char *op, const char *owner, size_t made, size_t live_bytes) {
    dripline_totals totals;
    CHECK(dripline_get_totals(NULL, op, owner, &totals, sizeof totals) == DRIPLINE_OK);
    CHECK(totals.allocations == made && totals.live_bytes == live_bytes);
}

static void check_refused(const char *owner, const char *stack, const char *word) {
    CHECK(dripline_set_stack(NULL, held[0], owner, stack) == DRIPLINE_INVALID);
    CHECK(strstr(dripline_error(), word));
}

int main(int count, char **arguments) {
    if (count == 3)
        return lose(arguments[1], arguments[2]);
    dripline_op_push("load");
    held[0] = make(1001);
    dripline_op_pop();
    held[1] = make(1002);
    held[2] = make(1003);
    held[3] = mmap(NULL, 8192, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    void *freed = make(1004);
    dripline_track("cursor", text, 5);

    errno = EDOM;
    CHECK(dripline_set_stack(NULL, held[0], "java", "at a.Cart.add(Cart.java:12)") == DRIPLINE_OK);
    CHECK(errno == EDOM);
    dripline_set_stack(NULL, held[1], "java", "replaced (a:1)\ntoo (a:2)");
    dripline_set_stack("heap", held[1], "python", "load (shop.py:4)\n<module> (shop.py:9)");
    dripline_set_stack(NULL, freed, "python", "once (shop.py:2)");
    free(freed);
    dripline_set_stack("mapping", held[3], "python", "view (shop.py:6)");
    dripline_set_stack("cursor", text, "native", "query (db.lua:7)");
    dripline_set_stack(NULL, (char *)held[2] + 1, "java", "inside");
    dripline_set_stack("unknown", held[2], "java", "elsewhere");

    /* The longest text, whose 256th frame is the last that is kept. */
    for (size_t at = 0; at < DRIPLINE_MAX_STACK; at += 2)
        memcpy(text + at, "f\n", 2);
    CHECK(dripline_set_stack(NULL, held[2], "native", text) == DRIPLINE_OK);
    text[DRIPLINE_MAX_STACK] = 'f';
    check_refused("java", text, "65536");
    check_refused("lua", "f", "native, java and python");
    check_refused(NULL, "f", "owner");
    check_refused("java", NULL, "frame");
    check_refused("java", "\xef\xbb\xbf \r\n\n", "frame");
    if (count == 2)
        return 0;

    check_totals(NULL, "java", 1, 1001);
    check_totals("load", "java", 1, 1001);
    check_totals("load", "native", 0, 0);
    check_totals(NULL, "python", 2, 1002);
    check_totals(NULL, "native", 1, 1003);
    dripline_resource found;
    CHECK(dripline_find(NULL, held[1], &found, sizeof found) == DRIPLINE_OK);
    CHECK(strcmp(found.owner, "python") == 0);
    dripline_totals row;
    size_t of_python = 0;
    for (size_t index = 0; dripline_list_totals(index, &row, sizeof row) == DRIPLINE_OK; index++)
        of_python += strcmp(row.owner, "python") == 0 ? row.live_bytes : 0;
    CHECK(of_python == 1002 + 8192);
    return 0;
}
