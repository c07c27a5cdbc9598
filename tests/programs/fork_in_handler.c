/* fork_in_handler fork|_Fork [PROGRAM]: hazard 6. A timer's handler forks, and the child returns
 * into whatever it interrupted, most often a hook. Prints the parent's malloc/free pairs. With a
 * program, it also spawns that after each pair. */
#define _GNU_SOURCE
#include "test.h"
#include <dlfcn.h>
#include <signal.h>
#include <spawn.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

static pid_t (*make_child)(void);
static volatile int children, is_child;

static void on_timer(int signal) {
    (void)signal;
    pid_t child = make_child();
    int status = 0;
    is_child = child == 0;
    CHECK(is_child || (waitpid(child, &status, 0) == child && status == 0));
    children++;
    if (!is_child && children < 100)
        setitimer(ITIMER_REAL, &(struct itimerval){.it_value = {0, 300}}, NULL);
}

int main(int argc, char **argv) {
    CHECK(argc >= 2);
    make_child = (pid_t (*)(void))dlsym(RTLD_DEFAULT, argv[1]);
    signal(SIGALRM, on_timer);
    raise(SIGALRM);
    long pairs = 0;
    for (; children < 100 && !is_child; pairs++) {
        free(KEEP(malloc(40)));
        pid_t other;
        if (argc > 2 && posix_spawn(&other, argv[2], NULL, NULL, argv + 2, environ) == 0)
            waitpid(other, NULL, 0);
    }
    if (is_child)
        _exit(0);
    signal(SIGALRM, SIG_IGN);
    setvbuf(stdout, NULL, _IONBF, 0);
    printf("%ld\n", pairs);
    return 0;
}
