// A library of handles, with every way to pass one.
#pragma once
#include <immintrin.h>
#include <stddef.h>

struct Big {
    long words[90];
};
struct Pair {
    double real;
    long whole;
};

extern "C" {
void *pool_take(void *pool, size_t bytes);
void *pool_take_twice(void *pool, size_t bytes);
void pool_give(void *pool, void *conn);
void *pool_grow(void *conn, size_t bytes);
int slot_open(double weight, int *slot, int fails);
int slot_close(int slot, int fails);
void *wide_new(int a, float b, long c, double d, long e, long f, long g, long h, long double i,
               long count, Big big, long size);
void *variadic_new(const char *format, ...);
__attribute__((target("avx"))) __m256d vector_new(__m256d a, void **out);
long double precise_new(long double a, void **out);
Pair pair_new(void **out);
void any_free(void *);
}

namespace db {
struct Cursor {
    explicit Cursor(int rows);
    ~Cursor();
    int rows;
};
void *open(int flags);
void *open(const char *name);
void close(void *);
} // namespace db
