/* What the test programs share. A line that ends in a comment with "@name" is found by that name.
 */
#pragma once
#include <stdio.h>
#include <stdlib.h>

#define NOINLINE __attribute__((noinline))

/* Keeps the compiler from dropping an allocation, or from making the call before it a tail call. */
#define KEEP(value)                                     \
    ({                                                  \
        __typeof__(value) kept = (value);               \
        __asm__ volatile("" : "+r"(kept) : : "memory"); \
        kept;                                           \
    })
#define NO_TAIL_CALL() __asm__ volatile("" : : : "memory")

#define CHECK(holds)                                                    \
    do {                                                                \
        if (!(holds)) {                                                 \
            fprintf(stderr, "%s:%d: %s\n", __FILE__, __LINE__, #holds); \
            abort();                                                    \
        }                                                               \
    } while (0)
