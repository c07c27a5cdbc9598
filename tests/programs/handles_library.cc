#include "handles.h"
#include <atomic>
#include <cstdarg>
#include <cstdint>
#include <cstdio>
#include <stdexcept>

static void *fresh() {
    static std::atomic<uintptr_t> next{0x1000};
    return reinterpret_cast<void *>(next += 16);
}

void *pool_take(void *, size_t bytes) {
    if (bytes == 13)
        throw std::length_error("unlucky");
    return bytes == 0 ? nullptr : fresh();
}
void *pool_take_twice(void *pool, size_t bytes) {
    void *volatile conn = pool_take(pool, bytes);
    return conn;
}
void pool_give(void *, void *) {}
void *pool_grow(void *conn, size_t bytes) { return bytes == 0 ? nullptr : conn; }

int slot_open(double weight, int *slot, int fails) {
    static int next = 0;
    *slot = fails ? 77 : next++;
    return fails ? -int(weight) : 0;
}
int slot_close(int, int fails) { return -fails; }

void *wide_new(int a, float b, long c, double d, long e, long f, long g, long h, long double i,
               long count, Big big, long size) {
    std::printf("%d %g %ld %g %ld %ld %ld %ld %Lg %ld %ld %ld %ld\n", a, b, c, d, e, f, g, h, i,
                count, big.words[0], big.words[89], size);
    return fresh();
}
void *variadic_new(const char *format, ...) {
    va_list rest;
    va_start(rest, format);
    std::vprintf(format, rest);
    va_end(rest);
    return fresh();
}
__attribute__((target("avx"))) __m256d vector_new(__m256d a, void **out) {
    *out = fresh();
    return a + a;
}
long double precise_new(long double a, void **out) {
    *out = fresh();
    return a / 3;
}
Pair pair_new(void **out) {
    *out = fresh();
    return {2.5, -7};
}
void any_free(void *) {}

db::Cursor::Cursor(int rows) : rows(rows) {}
db::Cursor::~Cursor() { rows = 0; }
void *db::open(int) { return fresh(); }
void *db::open(const char *) { return fresh(); }
void db::close(void *) {}
