/* Another preloaded library. It wraps malloc, and has a mapping of its own that is no part of the
 * heap. It also wraps execv, says so, and passes the call on through execve. */
#include "test.h"
#include <sys/mman.h>
#include <unistd.h>

extern char **environ;
void *__libc_malloc(size_t);

void *malloc(size_t bytes) { return __libc_malloc(bytes); }

int execv(const char *path, char *const list[]) {
    dprintf(1, "wrapped\n");
    return KEEP(execve(path, list, environ));
}

__attribute__((destructor)) static void map(void) {
    KEEP(mmap(NULL, 1601, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0)); // @mapped
}
