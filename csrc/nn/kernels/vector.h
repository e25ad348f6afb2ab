// GCC vector types, as wide as the instruction set being compiled for.
#pragma once

#include "env/types.h"

#if defined(__AVX512F__)
#define LANES 16
#define EVENS 0, 2, 4, 6, 8, 10, 12, 14, 16, 18, 20, 22, 24, 26, 28, 30
#define ODDS 1, 3, 5, 7, 9, 11, 13, 15, 17, 19, 21, 23, 25, 27, 29, 31
#elif defined(__AVX2__)
#define LANES 8
#define EVENS 0, 2, 4, 6, 8, 10, 12, 14
#define ODDS 1, 3, 5, 7, 9, 11, 13, 15
#else
#define LANES 4
#define EVENS 0, 2, 4, 6
#define ODDS 1, 3, 5, 7
#endif

typedef float vec __attribute__((vector_size(4 * LANES), may_alias));
typedef int32_t ivec __attribute__((vector_size(4 * LANES)));

#ifdef __clang__
#define PICK(a, b, ...) __builtin_shufflevector(a, b, __VA_ARGS__)
#define UNROLLED _Pragma("unroll")
#else
#define PICK(a, b, ...) __builtin_shuffle(a, b, (ivec){__VA_ARGS__})
#define UNROLLED _Pragma("GCC unroll 16")
#endif

#define AT(pointer) (*(vec *)(pointer))

// The total of `count` values, a multiple of 16.
static inline float total(const float *x, int count) {
    vec sums = {0};
    for (int i = 0; i < count; i += LANES) sums += AT(x + i);
    UNROLLED for (int round = 0; round < __builtin_ctz(LANES); round++) {
        sums = PICK(sums, sums, EVENS) + PICK(sums, sums, ODDS);
    }
    return sums[0];
}
