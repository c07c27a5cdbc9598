// Uses the library of handles.h, and prints all that passes through it. With an argument, it loads
// that library by itself instead, twice.
#include "handles.h"
#include <cerrno>
#include <cstdio>
#include <dlfcn.h>
#include <stdexcept>
#include <thread>

#ifdef LOADS
int main(int, char **argv) {
    for (int flags : {RTLD_LAZY | RTLD_LOCAL, RTLD_NOW | RTLD_GLOBAL}) {
        void *library = dlopen(argv[1], flags);
        auto take = reinterpret_cast<decltype(&pool_take)>(dlsym(library, "pool_take_twice"));
        auto give = reinterpret_cast<decltype(&pool_give)>(dlsym(library, "pool_give"));
        give(nullptr, take(nullptr, 5));
        if (flags & RTLD_GLOBAL)
            take(nullptr, 6); // @loaded
        dlclose(library);
    }
}
#else
__attribute__((target("avx"))) static void pass_vectors() {
    void *handle;
    __m256d twice = vector_new(__m256d{1, 2, 3, 4}, &handle);
    std::printf("%g %g %g %g\n", twice[0], twice[1], twice[2], twice[3]);
    any_free(handle);
}

static void pass_everything() {
    static Big big = {{11}};
    big.words[89] = 12;
    wide_new(1, 2.5f, 3, 4.5, 5, 6, 7, 8, 9.5L, 10, big, 13); // @wide
    any_free(variadic_new("%d %g %s %g %g %g %g %g %g %g %g %d %d %d %d %d\n", 1, 2., "three", 4.,
                          5., 6., 7., 8., 9., 10., 11., 12, 13, 14, 15, 16));
    void *handle;
    std::printf("%.19Lg\n", precise_new(1, &handle));
    any_free(handle);
    errno = EDOM;
    Pair pair = pair_new(&handle);
    std::printf("%g %ld %d\n", pair.real, pair.whole, errno);
    any_free(handle);
    if (__builtin_cpu_supports("avx"))
        pass_vectors();
}

int main() {
    void *(*volatile by_pointer)(void *, size_t) = pool_take;
    for (volatile int i = 0; i < 3; i++)
        by_pointer(nullptr, 100); // @taken
    pool_give(nullptr, pool_take_twice(nullptr, 7));
    pool_take(nullptr, 0);
    try {
        pool_take(nullptr, 13);
    } catch (const std::length_error &error) {
        std::puts(error.what());
    }
    void *conn = pool_grow(pool_take(nullptr, 1), 50); // @grown
    pool_grow(conn, 0);
    auto churn = [] {
        for (int i = 0; i < 1000; i++)
            pool_give(nullptr, pool_take(nullptr, 8));
    };
    std::thread one(churn), other(churn);
    one.join(), other.join();

    int first, second, none;
    slot_open(1.5, &first, 0); // @slot
    slot_open(1.5, &second, 0);
    slot_open(1.5, &none, 1);
    slot_close(first, 1), slot_close(second, 0);

    pass_everything();
    db::Cursor scoped(3);
    static char room[sizeof(db::Cursor)];
    new (room) db::Cursor(4); // @cursor
    db::open(1);
    db::open("named"); // @named
}
#endif
