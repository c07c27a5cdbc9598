/* Hazard 22: frames of every shape. Each leaves a block whose size names it. */
#define _GNU_SOURCE
#include "test.h"
#include <alloca.h>
#include <pthread.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <ucontext.h>

NOINLINE void leave(size_t bytes) { KEEP(malloc(bytes)); }

NOINLINE void realigned(size_t bytes) {
    char wide[64] __attribute__((aligned(64)));
    KEEP((void *)wide);
    KEEP(alloca(bytes));
    leave(bytes);
    NO_TAIL_CALL();
}

NOINLINE void huge_frame(size_t bytes) {
    char room[1 << 20];
    KEEP((void *)room);
    leave(bytes);
    NO_TAIL_CALL();
}

NOINLINE void recurse(int depth, size_t bytes) {
    if (depth > 1)
        recurse(depth - 1, bytes);
    else
        leave(bytes);
    NO_TAIL_CALL();
}

/* Calls leave() with the stack pointer at `floor`, however deep its caller is. A stale return
 * address of the last caller stays in the gap, where it must not be believed. */
NOINLINE void to_floor(char *floor, size_t bytes) {
    KEEP(alloca((char *)__builtin_frame_address(0) - floor));
    leave(bytes);
    NO_TAIL_CALL();
}

NOINLINE void deep_caller(char *floor) {
    char gap[2048];
    KEEP((void *)gap);
    to_floor(floor, 604);
    NO_TAIL_CALL();
}

NOINLINE void shallow_caller(char *floor) {
    to_floor(floor, 605);
    NO_TAIL_CALL();
}

NOINLINE void both_callers(void) {
    char *floor = (char *)__builtin_frame_address(0) - 8192;
    static void (*volatile callers[])(char *) = {deep_caller, shallow_caller};
    for (int i = 0; i < KEEP(2); i++)
        callers[i](floor);
}

/* A frame found through rbx, and one whose table points at any memory. */
void through_rbx(size_t bytes), wrong_table(size_t bytes, void *frame);
__asm__(".text\n"
        ".type through_rbx, @function\n"
        "through_rbx: .cfi_startproc\n"
        "push %rbx\n .cfi_def_cfa_offset 16\n .cfi_offset rbx, -16\n"
        "mov %rsp, %rbx\n .cfi_def_cfa_register rbx\n"
        "and $-256, %rsp\n call leave\n mov %rbx, %rsp\n pop %rbx\n ret\n"
        ".cfi_endproc\n .size through_rbx, . - through_rbx\n"
        ".type wrong_table, @function\n"
        "wrong_table: .cfi_startproc\n"
        "push %rbp\n mov %rsi, %rbp\n .cfi_def_cfa rbp, 16\n"
        "call leave\n pop %rbp\n ret\n"
        ".cfi_endproc\n .size wrong_table, . - wrong_table\n");

/* A function without a table, and one that calls leave() on another stack, as Go's cgo calls do. */
void no_table(size_t bytes), switch_stack(size_t bytes, void *top);
__asm__(".text\n"
        ".type no_table, @function\n"
        "no_table: push %rax\n call leave\n pop %rax\n ret\n"
        ".size no_table, . - no_table\n"
        ".type switch_stack, @function\n"
        "switch_stack: .cfi_startproc\n"
        "push %rbp\n .cfi_def_cfa_offset 16\n .cfi_offset rbp, -16\n"
        "mov %rsp, %rbp\n .cfi_def_cfa_register rbp\n"
        "mov %rsi, %rsp\n call leave\n mov %rbp, %rsp\n pop %rbp\n ret\n"
        ".cfi_endproc\n .size switch_stack, . - switch_stack\n");

/* A thread with 16 KiB of stack, a quarter of it in use. The other stack lies above its own. */
NOINLINE void *small_stack(void *other_top) {
    char used[4096];
    KEEP((void *)used);
    through_rbx(616);
    realigned(KEEP(617));
    switch_stack(618, other_top);
    return NULL;
}

NOINLINE void on_small_stack(void) {
    char other[16384] __attribute__((aligned(16)));
    pthread_t thread;
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    CHECK(pthread_attr_setstacksize(&attributes, 16384) == 0);
    CHECK(!pthread_create(&thread, &attributes, small_stack, other + sizeof other));
    pthread_join(thread, NULL);
}

NOINLINE void on_signal(int signal) {
    leave(607 + (signal == SIGUSR2));
    NO_TAIL_CALL();
}

NOINLINE void coroutine(void) {
    leave(609);
    NO_TAIL_CALL();
}

NOINLINE void generated_code(void) {
    /* push %rax; call *%rsi; pop %rax; ret */
    static const unsigned char code[] = {0x50, 0xff, 0xd6, 0x58, 0xc3};
    void *page = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    memcpy(page, code, sizeof code);
    CHECK(mprotect(page, 4096, PROT_READ | PROT_EXEC) == 0);
    ((void (*)(size_t, void (*)(size_t)))page)(610, leave);
    NO_TAIL_CALL();
}

int main(int argc, char **argv) {
    static char signal_stack[65536], coroutine_stack[65536];
    (void)argv;
    /* libgcc crashes on a wrong table, so the checking mode cannot see this one. */
    if (argc > 1) {
        void *page = mmap(NULL, 4096, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        wrong_table(612, page);
        munmap(page, 4096);
        wrong_table(611, page);
        return 0;
    }
    for (int twice = 0; twice < KEEP(2); twice++) {
        realigned(KEEP(601));
        recurse(KEEP(10000), KEEP(602));
        recurse(KEEP(20000), KEEP(603));
        both_callers();
        huge_frame(KEEP(613));
        through_rbx(606);

        sigaltstack(&(stack_t){.ss_sp = signal_stack, .ss_size = sizeof signal_stack}, NULL);
        sigaction(SIGUSR1, &(struct sigaction){.sa_handler = on_signal}, NULL);
        sigaction(SIGUSR2, &(struct sigaction){.sa_handler = on_signal, .sa_flags = SA_ONSTACK},
                  NULL);
        raise(SIGUSR1);
        raise(SIGUSR2);

        ucontext_t here, there;
        getcontext(&there);
        there.uc_stack = (stack_t){.ss_sp = coroutine_stack, .ss_size = sizeof coroutine_stack};
        there.uc_link = &here;
        makecontext(&there, coroutine, 0);
        swapcontext(&here, &there);

        generated_code();
        no_table(614);
        switch_stack(615, coroutine_stack + sizeof coroutine_stack);
        on_small_stack();
    }
    return 0;
}
