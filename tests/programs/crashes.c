/* Faults in the way that its first argument names, with the handler that its second names. */
#define _GNU_SOURCE
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "test.h"

static sigjmp_buf back;

static void recover(int) { siglongjmp(back, 1); }
static void leave(int) { _exit(3); }
static void give_up(int) { abort(); }
static void raise_anew(int number) {
    signal(number, SIG_DFL);
    raise(number);
}

NOINLINE static void touch(volatile char *at) {
    *at = 1; // @touched
}

static void print_action(int number) {
    struct sigaction action;
    CHECK(sigaction(number, NULL, &action) == 0);
    printf("%d %#x %d\n", action.sa_handler == SIG_DFL, action.sa_flags,
           sigismember(&action.sa_mask, SIGINT));
}

/* What a program can see of its actions. */
static void print_actions(void) {
    int numbers[] = {SIGSEGV, SIGBUS, SIGABRT};
    for (int index = 0; index < 3; index++) {
        int number = numbers[index];
        print_action(number);
        printf("%d\n", signal(number, leave) == SIG_DFL);
        printf("%d\n", sysv_signal(number, SIG_DFL) == leave);
        print_action(number);
        struct sigaction own = {.sa_handler = SIG_DFL, .sa_flags = SA_NODEFER};
        sigaddset(&own.sa_mask, SIGINT);
        CHECK(sigaction(number, &own, NULL) == 0);
        print_action(number);
    }
    fflush(stdout);
}

static char *target(const char *how) {
    if (strcmp(how, "null") == 0)
        return (char *)8;
    if (strcmp(how, "wild") == 0)
        return (char *)0xdeadbeefdeadbeef;
    if (strcmp(how, "bus") == 0) {
        int file = memfd_create("empty", 0);
        return (char *)mmap(NULL, 8192, PROT_WRITE, MAP_SHARED, file, 0) + 4100; // @mapped
    }
    char *block = KEEP(malloc(4 << 20)); // @made
    /* Nothing else may get its pages. */
    CHECK(KEEP(malloc(4 << 20)));
    free(KEEP(block)); // @freed
    return block + 17;
}

static pthread_barrier_t gate;

static void *touch_together(void *at) {
    pthread_barrier_wait(&gate);
    touch(at);
    return NULL;
}

/* Several threads fault at once. */
static void crowd(char *at) {
    pthread_t threads[8];
    pthread_barrier_init(&gate, NULL, 8);
    for (int index = 0; index < 8; index++)
        pthread_create(&threads[index], NULL, touch_together, at);
    pthread_join(threads[0], NULL);
}

int main(int count, char **arguments) {
    const char *how = arguments[1], *handler = count > 2 ? arguments[2] : "";
    print_actions();
    if (strcmp(handler, "recover") == 0)
        signal(SIGSEGV, recover);
    if (strcmp(handler, "exit") == 0)
        signal(SIGSEGV, leave);
    if (strcmp(handler, "abort") == 0)
        signal(SIGSEGV, give_up);
    if (strcmp(handler, "raise") == 0)
        signal(SIGSEGV, raise_anew);
    if (strcmp(how, "sent") == 0)
        kill(getpid(), SIGSEGV);
    if (strcmp(how, "abort") == 0)
        abort();
    if (strcmp(how, "crowd") == 0)
        crowd((char *)8);
    if (sigsetjmp(back, 1) == 0)
        touch(target(how));
    return 5;
}
