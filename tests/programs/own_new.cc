// A program, or a plugin, with its own plain new and delete: a pool with a header before each
// block. The compiler may inline them. A request of 136 bytes, the size of an exception, fails.
#include "test.h"
#include <new>

#pragma GCC diagnostic ignored "-Wsized-deallocation"

static int live;
static char *spare;

void *operator new(std::size_t bytes) {
    if (bytes == 136)
        throw std::bad_alloc();
    char *block = spare ? spare : static_cast<char *>(malloc(1016));
    spare = nullptr;
    live++;
    return KEEP(block) + 16;
}

void operator delete(void *block) noexcept {
    live--;
    free(spare);
    spare = static_cast<char *>(KEEP(block)) - 16;
}

extern "C" int run() {
    for (int i = 0; i < 100; i++) {
        char *many = KEEP(new char[100]);
        void *one = KEEP(::operator new(100, std::nothrow));
        CHECK(live == 2);
        delete[] many;
        ::operator delete(one);
        CHECK(live == 0);
    }
    try {
        KEEP(new char[136]);
    } catch (const std::bad_alloc &) {
        for (int i = 0; i < 10; i++)
            KEEP(malloc(136)); // @after_throw
    }
    return 0;
}

#ifndef LIBRARY
int main() { return run(); }
#endif
