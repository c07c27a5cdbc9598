/* daemonic plain|user|root|files PAIRS: hazard 9. Becomes a daemon that has no descriptor but its
 * output. Before its second fork it drops its user, changes its root, or may open no more files.
 * It then allocates and frees that often, leaves a block, and forks 20 workers that each
 * leave one. The first process is gone long before. */
#define _GNU_SOURCE
#include "test.h"
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

int main(int argc, char **argv) {
    CHECK(argc == 3);
    KEEP(malloc(1301)); // @first
    if (fork() != 0)
        return 0;
    CHECK(setsid() > 0);
    umask(0777);
    if (syscall(SYS_close_range, 3, ~0U, 0) != 0)
        for (int fd = 3; fd < 1024; fd++)
            close(fd);
    for (int fd = 3; fd < 64; fd++)
        CHECK(dup2(1, fd) == fd);
    CHECK(strcmp(argv[1], "root") != 0 || chroot(".") == 0);
    CHECK(chdir("/") == 0);
    CHECK(strcmp(argv[1], "user") != 0 || (setgid(65534) == 0 && setuid(65534) == 0));
    CHECK(strcmp(argv[1], "files") != 0 || setrlimit(RLIMIT_NOFILE, &(struct rlimit){0, 0}) == 0);
    if (fork() != 0)
        _exit(0);

    usleep(atol(argv[2]) / 2);
    for (long i = atol(argv[2]); i > 0; i--)
        free(KEEP(malloc(24)));
    KEEP(malloc(1302)); // @daemon
    for (int i = 0; i < 20; i++) {
        if (fork() == 0) {
            KEEP(malloc(1303)); // @worker
            _exit(0);
        }
        CHECK(wait(NULL) > 0);
    }
    CHECK(write(63, "done\n", 5) == 5);
    return 7;
}
