// A program that replaces only the plain new and delete, with a header before each block.
#include "test.h"
#include <new>

#pragma GCC diagnostic ignored "-Wsized-deallocation"

static int live;

NOINLINE void *operator new(std::size_t bytes) {
    live++;
    return static_cast<char *>(malloc(bytes + 16)) + 16;
}

NOINLINE void operator delete(void *block) noexcept {
    live--;
    free(static_cast<char *>(block) - 16);
}

int main() {
    char *many = KEEP(new char[100]);
    void *one = KEEP(::operator new(100, std::nothrow));
    CHECK(live == 2);
    delete[] many;
    ::operator delete(one, 100);
    CHECK(live == 0);
    KEEP(new char[300]); // @left
    return 0;
}
