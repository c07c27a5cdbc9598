/* snapshots [mended | end | many N | wait MILLISECONDS]: blocks come and go between snapshots. */
#include <dripline.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

void *volatile config, *volatile cache[10], *volatile sessions[30], *volatile scratch,
                                                                        *volatile map;

__attribute__((noinline)) static void load(void) {
    config = malloc(101); // @config
    for (volatile int i = 0; i < 10; i++)
        cache[i] = malloc(202); // @cache
}

__attribute__((noinline)) static void serve(int is_mended) {
    dripline_op_push("serve");
    for (volatile int i = 0; i < 30; i++) {
        sessions[i] = malloc(303); // @session
        free(scratch = malloc(404));
        dripline_track("conn", (void *)(size_t)(i + 1), 7);
    }
    dripline_op_pop();
    dripline_op_push("log \"<\n");
    for (volatile int i = 0; i < 5; i++) {
        scratch = malloc(505); // @line
        if (is_mended)
            free(scratch);
        scratch = NULL;
    }
    dripline_op_pop();
    for (int i = 0; i < 4; i++)
        free(cache[i]);
    map = mmap(NULL, 8192, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
}

__attribute__((noinline)) static void spike(void) {
    scratch = malloc(60606); // @spike
    free(scratch);
    scratch = NULL;
}

int main(int argc, char **argv) {
    const char *mode = argc > 1 ? argv[1] : "";
    int count = argc > 2 ? atoi(argv[2]) : 0;
    load();
    dripline_snapshot("warm");
    serve(!strcmp(mode, "mended"));
    dripline_snapshot(NULL);
    spike();
    for (int i = 0; i < 12; i++)
        free(sessions[i]);
    munmap(map, 4096);
    dripline_snapshot("drained");
    for (int i = 0; i < count && !strcmp(mode, "many"); i++) {
        char name[20];
        snprintf(name, sizeof name, "step %d", i);
        dripline_track("step", (void *)(size_t)(i + 1), 1);
        dripline_snapshot(name);
    }
    for (int i = 0; i < count && !strcmp(mode, "wait"); i++) {
        dripline_track("tick", (void *)(size_t)(i + 1), 1);
        usleep(1000);
    }
    if (!strcmp(mode, "end"))
        dripline_snapshot("end");
    free(config);
    return 0;
}
