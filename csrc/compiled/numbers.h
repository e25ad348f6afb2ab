// Python's and NumPy's arithmetic, where C's differs.
#pragma once

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "compiled/thread.h"

PC_INLINE double pc_double_of_bits(uint64_t bits) { return (pc_value){.i = (int64_t)bits}.d; }

// Quicker than a comparison of floats, which must mind NaNs.
PC_INLINE bool pc_is_nonzero(double d) { return (uint64_t)(pc_value){.d = d}.i << 1 != 0; }

PC_INLINE bool pc_add_fits(int64_t a, int64_t b) { return !__builtin_add_overflow(a, b, &a); }
PC_INLINE bool pc_sub_fits(int64_t a, int64_t b) { return !__builtin_sub_overflow(a, b, &a); }
PC_INLINE bool pc_mul_fits(int64_t a, int64_t b) { return !__builtin_mul_overflow(a, b, &a); }
PC_INLINE bool pc_floordiv_fits(int64_t a, int64_t b) { return a != INT64_MIN || b != -1; }

PC_INLINE int64_t pc_lshift(int64_t a, int64_t b) { return b < 64 ? (uint64_t)a << b : 0; }
PC_INLINE int64_t pc_rshift(int64_t a, int64_t b) { return a >> (b < 64 ? b : 63); }
PC_INLINE bool pc_lshift_fits(int64_t a, int64_t b) { return pc_rshift(pc_lshift(a, b), b) == a; }

PC_INLINE int64_t pc_floordiv(int64_t a, int64_t b) {
    if (b == -1) return -(uint64_t)a;
    return a / b - (a % b != 0 && (a < 0) != (b < 0));
}

PC_INLINE int64_t pc_mod(int64_t a, int64_t b) {
    const int64_t rest = b == -1 ? 0 : a % b;
    return rest != 0 && (rest < 0) != (b < 0) ? rest + b : rest;
}

PC_INLINE int64_t pc_pow(int64_t base, int64_t exponent) {
    uint64_t result = 1, square = base;
    for (; exponent; exponent >>= 1, square *= square)
        if (exponent & 1) result *= square;
    return result;
}

PC_INLINE bool pc_pow_fits(int64_t base, int64_t exponent) {
    if (base >= -1 && base <= 1) return true;
    for (int64_t result = 1; exponent > 0; exponent--)
        if (__builtin_mul_overflow(result, base, &result)) return false;
    return true;
}

#define PC_FLOAT_OPERATORS(real, f)                                                  \
    PC_INLINE real pc_mod_##real(real a, real b) {                                   \
        const real rest = a >= 0 && a < b ? a : fmod##f(a, b);                       \
        if (rest == 0) return __builtin_copysign##f(0, b);                           \
        return (rest < 0) != (b < 0) ? rest + b : rest;                              \
    }                                                                                \
    PC_OUTLINE real pc_floordiv_##real(real a, real b) {                             \
        if (b == 0) return a / b;                                                    \
        const real rest = fmod##f(a, b);                                             \
        const real quotient = (a - rest) / b - (rest != 0 && (rest < 0) != (b < 0)); \
        if (quotient == 0) return __builtin_copysign##f(0, a / b);                   \
        const real whole = __builtin_floor##f(quotient);                             \
        return quotient - whole > (real)0.5 ? whole + 1 : whole;                     \
    }
PC_FLOAT_OPERATORS(double, )
PC_FLOAT_OPERATORS(float, f)

// glibc's `pow` errs by at most 0.54 of the last place, so it rounds a square correctly unless that
// is close to halfway between two doubles. Only those are left to it.
PC_INLINE double pc_pow_double(double base, double exponent) {
#if defined(__FP_FAST_FMA) && defined(__GLIBC__)
    if (exponent == 2) {
        const double square = base * base, error = __builtin_fma(base, base, -square);
        if (square > 0x1p-900 && square + 1.125 * error == square) return square;
    }
#endif
    return pow(base, exponent);
}
PC_INLINE float pc_pow_float(float base, float exponent) { return powf(base, exponent); }

// Whether Python returns what the C library gave for finite arguments, as against raising.
PC_INLINE bool pc_python_gives(double result, double a, double b) {
    return __builtin_isfinite(result) || !__builtin_isfinite(a) || !__builtin_isfinite(b);
}

// Python's round(x, digits), for 0 to 22 digits: the decimal rounding of the exact value.
PC_OUTLINE double pc_round(double x, int digits) {
    if (!(__builtin_fabs(x) < 0x1p52)) return x;
    double scale = 1;
    for (int i = 0; i < digits; i++) scale *= 10;
    const double scaled = x * scale, whole = __builtin_rint(scaled);
    if (__builtin_fabs(scaled) < 0x1p40 && __builtin_fabs(scaled - whole) < 0.499)
        return whole / scale;
    char text[48];
    snprintf(text, sizeof text, "%.*f", digits, x);
    return strtod(text, NULL);
}

// The inner loop of one of NumPy's ufuncs.
typedef struct {
    void (*run)(char **arrays, const intptr_t *sizes, const intptr_t *strides, void *data);
    void *data;
    double (*alone)(double); // the C library's function, if the loop only calls that
} pc_loop;

// One element of a loop with up to three inputs. Bit i of `lone` says that input i is a scalar,
// which some loops treat in another way. They also change their way if operands touch in memory.
#define PC_LOOP_OF_ONE(real)                                                                       \
    PC_OUTLINE __attribute__((const)) real pc_loop_##real(const pc_loop *loop, int inputs,         \
                                                          int lone, real a, real b, real c) {      \
        real at[4][8];                                                                             \
        at[0][0] = a, at[1][0] = b, at[2][0] = c;                                                  \
        char *arrays[4];                                                                           \
        intptr_t strides[4], one = 1;                                                              \
        for (int i = 0; i <= inputs; i++)                                                          \
            arrays[i] = (char *)at[i], strides[i] = lone >> i & 1 ? 0 : sizeof(real);              \
        loop->run(arrays, &one, strides, loop->data);                                              \
        return at[inputs][0];                                                                      \
    }                                                                                              \
    PC_INLINE real pc_reduce_##real(const pc_loop *loop, real first, int64_t data, intptr_t count, \
                                    intptr_t stride) {                                             \
        char *arrays[] = {(char *)&first, (char *)data, (char *)&first};                           \
        if (count) loop->run(arrays, &count, (intptr_t[]){0, stride, 0}, loop->data);              \
        return first;                                                                              \
    }
PC_LOOP_OF_ONE(double)
PC_LOOP_OF_ONE(float)

PC_INLINE double pc_loop_unary(const pc_loop *loop, int lone, double x) {
    return loop->alone ? loop->alone(x) : pc_loop_double(loop, 1, lone, x, 0, 0);
}
