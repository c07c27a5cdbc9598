/* counted [leader]: leaves a block, says that it is ready, and prints a line for each SIGINT,
 * SIGTERM and SIGUSR1 until a SIGUSR2 comes. A leader has a process group of its own. */
#include "test.h"
#include <signal.h>
#include <unistd.h>

static volatile sig_atomic_t is_over;

static void on_signal(int signal) {
    if (signal == SIGUSR2)
        is_over = 1;
    else
        CHECK(write(1, "signal\n", 7) == 7);
}

int main(int argc, char **argv) {
    (void)argv;
    CHECK(argc == 1 || setpgid(0, 0) == 0);
    signal(SIGINT, on_signal), signal(SIGTERM, on_signal);
    signal(SIGUSR1, on_signal), signal(SIGUSR2, on_signal);
    KEEP(malloc(1401)); // @left
    CHECK(write(1, "ready\n", 6) == 6);
    while (!is_over)
        usleep(1000);
    return 0;
}
