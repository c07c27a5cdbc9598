/* Hazard 21: a thread jumps out of a hook just as that has unmapped memory, here because the stack
 * is deeper than any that the thread had. The thread ends, and the next one leaves 100 blocks. The
 * trap flag stands in for a signal that arrives during that system call. */
#define _GNU_SOURCE
#include "test.h"
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <sys/syscall.h>
#include <unistd.h>

#define TRAP_FLAG 0x100

static sigjmp_buf escape;
static volatile int is_stepping;
static volatile pid_t first_thread;

static void on_step(int signal, siginfo_t *info, void *context) {
    static int is_unmapping;
    (void)info;
    if (is_unmapping)
        siglongjmp(escape, signal);
    greg_t *registers = ((ucontext_t *)context)->uc_mcontext.gregs;
    char *pc = (char *)registers[REG_RIP];
    long call = pc[0] == 0x0f && pc[1] == 0x05 ? registers[REG_RAX] : -1;
    is_unmapping = call == SYS_munmap;
    /* A trap while this signal is blocked would kill. */
    int blocks =
        call == SYS_rt_sigprocmask && registers[REG_RDI] == SIG_BLOCK && registers[REG_RSI];
    if (is_stepping && !blocks)
        registers[REG_EFL] |= TRAP_FLAG;
    else
        registers[REG_EFL] &= ~TRAP_FLAG;
}

NOINLINE static void descend(int depth, int is_stepped) {
    if (depth > 1) {
        descend(depth - 1, is_stepped);
    } else {
        if ((is_stepping = is_stepped))
            __asm__ volatile("int3" : : : "memory");
        free(KEEP(malloc(40)));
        is_stepping = 0;
    }
    NO_TAIL_CALL();
}

static void *first(void *unused) {
    first_thread = syscall(SYS_gettid);
    descend(KEEP(2), KEEP(0));
    if (!sigsetjmp(escape, 1))
        descend(KEEP(300), KEEP(1));
    return unused;
}

static void *second(void *unused) {
    for (int i = 0; i < 100; i++)
        KEEP(malloc(931)); // @left
    return unused;
}

int main(void) {
    sigaction(SIGTRAP, &(struct sigaction){.sa_sigaction = on_step, .sa_flags = SA_SIGINFO}, NULL);
    pthread_t thread;
    CHECK(!pthread_create(&thread, NULL, first, NULL) && !pthread_join(thread, NULL));
    while (syscall(SYS_tgkill, getpid(), first_thread, 0) == 0)
        usleep(100);
    CHECK(!pthread_create(&thread, NULL, second, NULL) && !pthread_join(thread, NULL));
    return 0;
}
