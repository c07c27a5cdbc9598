/* Allows itself only a few system calls, on pain of death. Then it makes more events than its spool
 * has room for at first, leaves a block, asks about that, and returns from main. */
#include "test.h"
#include <dripline.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#define ALLOW(call)                                        \
    BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_##call, 0, 1), \
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)

int main(void) {
    struct sock_filter rules[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0),
        ALLOW(write),
        ALLOW(exit_group),
        ALLOW(mmap),
        ALLOW(munmap),
        ALLOW(mremap),
        ALLOW(madvise),
        ALLOW(futex),
        ALLOW(rt_sigprocmask),
        ALLOW(clock_gettime),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
    };
    free(KEEP(malloc(24)));
    struct sock_fprog filter = {sizeof rules / sizeof *rules, rules};
    CHECK(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
    CHECK(syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, 0, &filter) == 0);
    for (int i = 0; i < 200000; i++)
        free(KEEP(malloc(24)));
    dripline_snapshot(NULL);
    KEEP(malloc(1501)); // @left
    long alive = dripline_alive_since(NULL);
    CHECK(alive == 1 || alive == DRIPLINE_ABSENT || alive == DRIPLINE_NO_COLLECTOR);
    CHECK(write(1, "done\n", 5) == 5);
    return 0;
}
