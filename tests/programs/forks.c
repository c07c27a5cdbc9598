/* forks fork|raw COUNT: hazard 6. Forks that often while two threads allocate. Each child frees an
 * inherited block and leaves one of its own; the parent leaves two. "raw" bypasses libc's handlers.
 */
#define _GNU_SOURCE
#include "test.h"
#include <pthread.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

static atomic_int done;

static void *churn(void *unused) {
    while (!done)
        free(KEEP(malloc(32)));
    return unused;
}

int main(int argc, char **argv) {
    CHECK(argc == 3);
    int is_raw = strcmp(argv[1], "raw") == 0;
    void *inherited = KEEP(malloc(701)); // @freed_by_children
    KEEP(malloc(702));                   // @parent
    pthread_t threads[2];
    for (int i = 0; i < 2; i++)
        pthread_create(&threads[i], NULL, churn, NULL);
    for (int i = atoi(argv[2]); i > 0; i--) {
        pid_t child = is_raw ? syscall(SYS_fork) : fork();
        if (child == 0) {
            free(inherited);
            KEEP(malloc(703)); // @child
            _exit(0);
        }
        int status;
        CHECK(waitpid(child, &status, 0) == child && status == 0);
    }
    done = 1;
    for (int i = 0; i < 2; i++)
        pthread_join(threads[i], NULL);
    return 0;
}
