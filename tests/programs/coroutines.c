/* coroutines ROUNDS: hazard 22. In each round eight coroutines, on 16 KiB stacks between guard
 * pages, leave a block on main's thread and another on a second thread. Their stacks are then
 * unmapped, and the next round's lie a page further, with the two kinds of coroutine swapped. */
#include "test.h"
#include <pthread.h>
#include <sys/mman.h>
#include <ucontext.h>

enum { COROUTINES = 8, PAGE = 4096, STACK = 4 * PAGE, SPACING = 8 * PAGE };

static ucontext_t scheduler, contexts[COROUTINES];

NOINLINE static void leave_and_yield(int index, size_t bytes) {
    KEEP(malloc(bytes)); // @leave
    swapcontext(&contexts[index], &scheduler);
    NO_TAIL_CALL();
}

static void even(int index) {
    for (;;)
        leave_and_yield(index, KEEP(621));
}

static void odd(int index) {
    for (;;)
        leave_and_yield(index, KEEP(622));
}

NOINLINE static void create(int index, char *stack, void (*body)(int)) {
    CHECK(mprotect(stack, STACK, PROT_READ | PROT_WRITE) == 0);
    getcontext(&contexts[index]);
    contexts[index].uc_stack = (stack_t){.ss_sp = stack, .ss_size = STACK};
    makecontext(&contexts[index], (void (*)(void))body, 1, index);
}

static void *resume_all(void *unused) {
    for (volatile int i = 0; i < COROUTINES; i++)
        swapcontext(&scheduler, &contexts[i]);
    return unused;
}

int main(int argc, char **argv) {
    CHECK(argc == 2);
    for (int round = atoi(argv[1]); round > 0; round--) {
        char *all = mmap(NULL, COROUTINES * SPACING, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        for (int i = 0; i < COROUTINES; i++)
            create(i, all + i * SPACING + (1 + round % 3) * PAGE, (i + round) % 2 ? odd : even);
        resume_all(NULL);
        pthread_t thread;
        CHECK(!pthread_create(&thread, NULL, resume_all, NULL) && !pthread_join(thread, NULL));
        munmap(all, COROUTINES * SPACING);
    }
    return 0;
}
