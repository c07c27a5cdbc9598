/* Locks its own file, as a job does that must not run twice. Then it spawns itself, and the child
 * checks that the lock is still there. */
#include "test.h"
#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>

int main(int argc, char **argv, char **environment) {
    int file = open(argv[0], O_RDONLY), status;
    struct flock lock = {.l_type = argc > 1 ? F_WRLCK : F_RDLCK};
    CHECK(fcntl(file, argc > 1 ? F_GETLK : F_SETLK, &lock) == 0 && lock.l_type == F_RDLCK);
    if (argc == 1) {
        CHECK(!posix_spawn(NULL, argv[0], NULL, NULL, (char *[]){argv[0], "child", NULL},
                           environment));
        CHECK(wait(&status) > 0 && status == 0);
    }
    return 0;
}
