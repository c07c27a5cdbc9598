/* jumps THREADS COUNT: hazard 21. One thread after another is in hooks most of the time, and COUNT
 * times a timer's handler jumps out of whatever it interrupted. After each jump the thread leaves a
 * block. The hooks are those of declared resources, since glibc's malloc cannot be left half-way.
 */
#include "test.h"
#include <dripline.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <sys/time.h>

static sigjmp_buf escape;
static sigset_t timer_signal;

static void on_timer(int signal) { siglongjmp(escape, signal); }

NOINLINE static void churn(int depth) {
    static volatile long handle;
    dripline_track("handle", (void *)++handle, 1);
    dripline_untrack("handle", (void *)handle);
    if (depth > 0)
        churn(depth - 1);
    NO_TAIL_CALL();
}

NOINLINE static void churn_until_jump(void) {
    if (sigsetjmp(escape, 1))
        return;
    setitimer(ITIMER_REAL, &(struct itimerval){.it_value = {0, 100}}, NULL);
    pthread_sigmask(SIG_UNBLOCK, &timer_signal, NULL);
    for (;;)
        churn(KEEP(20));
}

static void *work(void *count) {
    for (long i = 0; i < (long)count; i++) {
        churn_until_jump();
        free(KEEP(malloc(40)));
        KEEP(malloc(891)); // @after_jump
    }
    return NULL;
}

int main(int argc, char **argv) {
    CHECK(argc == 3);
    signal(SIGALRM, on_timer);
    sigaddset(&timer_signal, SIGALRM);
    pthread_sigmask(SIG_BLOCK, &timer_signal, NULL);
    for (int i = atoi(argv[1]); i > 0; i--) {
        pthread_t thread;
        CHECK(!pthread_create(&thread, NULL, work, (void *)atol(argv[2])));
        pthread_join(thread, NULL);
    }
    return 0;
}
