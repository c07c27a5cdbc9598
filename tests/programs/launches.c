/* launches HOW kept|emptied PROGRAM: hazards 7 and 8. Runs `PROGRAM 1 2 3 4 5 "it's"` in that way,
 * with its own environment or with ONLY=this, and prints the status. It first fails to run this
 * folder, and leaves a block before that and another at its end. */
#define _GNU_SOURCE
#include "test.h"
#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <spawn.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#define ARGUMENTS program, "1", "2", "3", "4", "5", "it's", NULL
#define IS(name) (strcmp(how, name) == 0)

static char *how, *program;

static int exec(void *unused) {
    char *list[] = {ARGUMENTS};
    (void)unused;
    if (IS("execl"))
        execl(program, ARGUMENTS);
    else if (IS("execle"))
        execle(program, ARGUMENTS, environ);
    else if (IS("execlp"))
        execlp(program, ARGUMENTS);
    else if (IS("execv"))
        execv(program, list);
    else if (IS("execvp"))
        execvp(program, list);
    else if (IS("execvpe"))
        execvpe(program, list, environ);
    else if (IS("fexecve"))
        fexecve(open(program, O_RDONLY), list, environ);
    else
        execve(program, list, environ);
    _exit(126);
}

/* It runs beside its parent, on the same thread-local storage. */
static int share(void *unused) {
    for (int i = 0; i < 200; i++)
        munmap(mmap(NULL, 4096, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), 4096);
    return exec(unused);
}

static int launch(void) {
    static char stack[1 << 16];
    char *list[] = {ARGUMENTS}, line[4096];
    snprintf(line, sizeof line, "%s 1 2 3 4 5 \"it's\"", program);
    int status;
    pid_t pid;
    if (IS("system"))
        return system(line);
    if (IS("popen"))
        return pclose(popen(line, "w"));
    if (IS("posix_spawn"))
        CHECK(posix_spawn(&pid, program, NULL, NULL, list, environ) == 0);
    else if (IS("posix_spawnp"))
        CHECK(posix_spawnp(NULL, program, NULL, NULL, list, environ) == 0);
    else if (IS("clone"))
        clone(share, stack + sizeof stack, CLONE_VM | SIGCHLD, NULL);
    else if (IS("vfork") ? vfork() == 0 : fork() == 0)
        exec(NULL);
    for (int i = 0; i < 10000; i++)
        free(KEEP(malloc(24)));
    CHECK(wait(&status) > 0);
    return status;
}

int main(int argc, char **argv) {
    CHECK(argc == 4);
    how = argv[1], program = argv[3];
    KEEP(malloc(1201)); // @before
    CHECK(execl(".", ".", NULL) == -1 && errno == EACCES);
    CHECK(execv(KEEP((char *)8), argv) == -1 && errno == EFAULT);
    if (strcmp(argv[2], "emptied") == 0) {
        static char *only[] = {"ONLY=this", NULL};
        environ = only;
    }
    dprintf(1, "status %#x\n", launch());
    KEEP(malloc(1202)); // @after
    return 0;
}
