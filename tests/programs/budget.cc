// Takes memory by the function that its argument names, a MiB at a time, until that fails or it
// has 16.
#include <errno.h>
#include <sys/mman.h>

#include <new>
#include <string>

#include "test.h"

namespace c10 {
__attribute__((weak)) void *alloc_cpu(size_t);
}

constexpr size_t MIB = 1 << 20;

NOINLINE static void *take(const std::string &how, void *last, size_t count) {
    void *block = nullptr;
    if (how == "malloc")
        block = malloc(MIB); // @malloc
    if (how == "realloc")
        block = realloc(last, count * MIB);
    if (how == "posix_memalign")
        errno = posix_memalign(&block, 64, MIB);
    if (how == "mmap")
        block = mmap(nullptr, MIB, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    try {
        if (how == "new")
            block = new char[MIB];
        if (how == "pytorch")
            block = c10::alloc_cpu(MIB);
    } catch (const std::exception &) {
        errno = ENOMEM;
    }
    return KEEP(block == MAP_FAILED ? nullptr : block);
}

int main(int, char **arguments) {
    // Far more than any limit comes and goes.
    for (int round = 0; round < 100; round++) {
        void *block = KEEP(malloc(MIB));
        CHECK(block);
        free(block);
    }
    static void *blocks[17];
    size_t count = 0;
    while (count < 16 && (blocks[count + 1] = take(arguments[1], blocks[count], count + 1)))
        count++;
    printf("%zu %d\n", count, count < 16 && errno == ENOMEM);
}
