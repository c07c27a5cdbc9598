/* Hazard 10: after many allocations the process still has one thread and no child but its own.
 * Prints whether it got a user namespace, which a system may forbid. */
#define _GNU_SOURCE
#include "test.h"
#include <errno.h>
#include <sched.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

static volatile sig_atomic_t ended;

static void on_child(int signal) { ended += signal == SIGCHLD; }

static void check_solitude(void) {
    for (int i = 0; i < 10000; i++)
        free(KEEP(malloc(32)));
    CHECK(waitpid(-1, NULL, __WALL | WNOHANG) == -1 && errno == ECHILD);
    /* It does nothing, and fails if there is another thread. A sandbox may refuse any unshare. */
    CHECK(unshare(CLONE_VM) == 0 || errno != EINVAL);
}

int main(void) {
    signal(SIGCHLD, on_child);
    KEEP(malloc(851)); // @before
    check_solitude();
    pid_t child = fork();
    if (child == 0) {
        check_solitude();
        _exit(0);
    }
    int status;
    CHECK(wait(&status) == child && status == 0);
    printf("unshare: %d\n", unshare(CLONE_NEWUSER) == 0 ? 0 : errno);
    check_solitude();
    CHECK(ended == 1);
    KEEP(malloc(852)); // @after
    return 0;
}
