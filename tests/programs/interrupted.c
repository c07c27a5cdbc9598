/* interrupted RUNS [altstack]: hazard 17. A timer's handler declares resources while its thread is
 * in hooks most of the time. It declares rather than allocates, since glibc's malloc cannot be
 * entered twice. Prints the handler's runs; each leaves one resource. "altstack" runs it on another
 * stack. */
#include "test.h"
#include <dripline.h>
#include <signal.h>
#include <sys/time.h>

static volatile long runs;

static void on_timer(int signal) {
    (void)signal;
    dripline_track("tick", (void *)(2 * runs), 1);
    dripline_track("tick", (void *)(2 * runs + 1), 1); // @handler
    dripline_untrack("tick", (void *)(2 * runs));
    runs++;
}

int main(int argc, char **argv) {
    static char other[65536];
    CHECK(argc >= 2);
    sigaltstack(&(stack_t){.ss_sp = other, .ss_size = sizeof other}, NULL);
    sigaction(SIGALRM,
              &(struct sigaction){.sa_handler = on_timer, .sa_flags = argc > 2 ? SA_ONSTACK : 0},
              NULL);
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 500}, {0, 500}}, NULL);
    long pairs = 0;
    for (; runs < atol(argv[1]); pairs++)
        free(KEEP(malloc(40)));
    signal(SIGALRM, SIG_IGN);
    setvbuf(stdout, NULL, _IONBF, 0);
    printf("%ld %ld\n", runs, pairs);
    return 0;
}
