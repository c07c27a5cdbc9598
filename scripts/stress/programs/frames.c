/* The native side of frames.py. */
#include <signal.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/time.h>
#include <unistd.h>

void *volatile block;

void allocate_forever(void) {
    for (;; usleep(100))
        for (int count = 0; count < 20; count++) {
            void *own = block = malloc(64);
            free(own);
        }
}

/* It interrupts the interpreter anywhere, also between two frames. `malloc` is not safe there. */
static void on_signal(int number) {
    (void)number;
    munmap(mmap(NULL, 4096, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), 4096);
}

void allocate_in_signals(void) {
    sigaction(SIGPROF, &(struct sigaction){.sa_handler = on_signal, .sa_flags = SA_RESTART}, NULL);
    setitimer(ITIMER_PROF, &(struct itimerval){{0, 500}, {0, 500}}, NULL);
}
