/* stepped allocate|jump|exit STRIDE: hazards 17 and 21. The trap flag raises a signal after each
 * instruction of a malloc and a free. Those of libc are passed over, since its malloc cannot be
 * interrupted. Each thread leaves a block before that, and one as it ends.
 * "allocate": the handler leaves a block at every STRIDE-th instruction. Prints how many.
 * "jump": each thread jumps out of the handler, STRIDE instructions later than the last thread did,
 *     until one gets through. Prints the threads.
 * "exit": likewise, but the handler unwinds its thread, as an asynchronous cancellation does. */
#define _GNU_SOURCE
#include "test.h"
#include <gnu/libc-version.h>
#include <link.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <string.h>

#define TRAP_FLAG 0x100

enum { ALLOCATE, JUMP, EXIT };

static char *libc_start, *libc_end;
static volatile long how, stride, steps, stop_at, is_stepping;
static sigjmp_buf escape;

static void on_step(int signal, siginfo_t *info, void *context) {
    (void)signal, (void)info;
    greg_t *registers = ((ucontext_t *)context)->uc_mcontext.gregs;
    char *pc = (char *)registers[REG_RIP];
    /* A system call may block this signal, and the next trap would then kill. */
    if (is_stepping && !(pc[0] == 0x0f && pc[1] == 0x05))
        registers[REG_EFL] |= TRAP_FLAG;
    else
        registers[REG_EFL] &= ~TRAP_FLAG;
    if ((pc >= libc_start && pc < libc_end) || ++steps % stride != 0)
        return;
    if (how == ALLOCATE) {
        free(KEEP(malloc(40)));
        KEEP(malloc(881)); // @handler
    } else if (steps == stop_at) {
        how == JUMP ? siglongjmp(escape, 1) : pthread_exit(NULL);
    }
}

NOINLINE static void pair(int is_stepped) {
    is_stepping = is_stepped;
    if (is_stepped)
        __asm__ volatile("int3" : : : "memory");
    free(KEEP(malloc(40)));
    is_stepping = 0;
}

NOINLINE static void afterwards(void *unused) {
    (void)unused;
    pair(KEEP(0));
    KEEP(malloc(883)); // @after
}

static void *work(void *unused) {
    pthread_cleanup_push(afterwards, NULL);
    pair(KEEP(0));
    KEEP(malloc(882)); // @before
    if (!sigsetjmp(escape, 1))
        pair(KEEP(1));
    pthread_cleanup_pop(1);
    return unused;
}

static int find_libc(struct dl_phdr_info *module, size_t size, void *inside) {
    (void)size;
    for (int i = 0; i < module->dlpi_phnum; i++) {
        libc_start = (char *)module->dlpi_addr + module->dlpi_phdr[i].p_vaddr;
        libc_end = libc_start + module->dlpi_phdr[i].p_memsz;
        if ((char *)inside >= libc_start && (char *)inside < libc_end)
            return 1;
    }
    return 0;
}

int main(int argc, char **argv) {
    CHECK(argc == 3 && dl_iterate_phdr(find_libc, gnu_get_libc_version));
    sigaction(SIGTRAP, &(struct sigaction){.sa_sigaction = on_step, .sa_flags = SA_SIGINFO}, NULL);
    how = strcmp(argv[1], "jump") == 0 ? JUMP : strcmp(argv[1], "exit") == 0 ? EXIT : ALLOCATE;
    stride = atol(argv[2]);
    do {
        steps = 0;
        stop_at += stride;
        pthread_t thread;
        CHECK(!pthread_create(&thread, NULL, work, NULL) && !pthread_join(thread, NULL));
    } while (how != ALLOCATE && steps == stop_at);
    printf("%ld\n", (how == ALLOCATE ? steps : stop_at) / stride);
    return 0;
}
