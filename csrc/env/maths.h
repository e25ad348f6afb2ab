// Maths that vectorises, and gives the same bits on every instruction set and device.
#pragma once

#include "types.h"

#define PF_PI 3.14159265f
#define PF_INFINITY pf_from_bits(0x7f800000u)

ENV_FN uint32_t pf_bits(float x) {
    uint32_t bits;
    pf_copy(&bits, &x, 4);
    return bits;
}

ENV_FN float pf_from_bits(uint32_t bits) {
    float x;
    pf_copy(&x, &bits, 4);
    return x;
}

ENV_FN float pf_abs(float x) { return pf_from_bits(pf_bits(x) & 0x7fffffffu); }
ENV_FN float pf_min(float a, float b) { return a < b ? a : b; }
ENV_FN float pf_max(float a, float b) { return a > b ? a : b; }
ENV_FN float pf_clamp(float x, float low, float high) { return pf_min(pf_max(x, low), high); }
ENV_FN float pf_square(float x) { return x * x; }

ENV_FN float pf_sqrt(float x) {
#ifdef __CUDACC_RTC__
    return __fsqrt_rn(x);
#else
    return __builtin_sqrtf(x);
#endif
}

// Adding 1.5 * 2^23 rounds a float below 2^22 to an integer, which lands in the sum's low bits.
#define PF_ROUNDER 12582912.0f

// The nearest integer, ties to even, for |x| < 2^22.
ENV_FN float pf_round(float x) { return (x + PF_ROUNDER) - PF_ROUNDER; }

// x - quarters * pi/2. The constant is in three parts, so that the first two products are exact.
ENV_FN float pf_less_quarter_turns(float x, float quarters) {
    return ((x - quarters * 1.5703125f) - quarters * 4.83751297e-4f) - quarters * 7.54979013e-8f;
}

// The same angle, from -pi to pi.
ENV_FN float pf_wrap_angle(float x) {
    return pf_less_quarter_turns(x, 4.0f * pf_round(x * (0.5f / PF_PI)));
}

// Taylor series, for angles known to be within pi/4 of zero. They spare pf_sin's range reduction.
ENV_FN float pf_small_sin(float x) {
    float x2 = x * x, tail = 1.0f / 120 + x2 * (-1.0f / 5040 + x2 * (1.0f / 362880));
    return x + x * x2 * (-1.0f / 6 + x2 * tail);
}

ENV_FN float pf_small_cos(float x) {
    float x2 = x * x, tail = 1.0f / 24 + x2 * (-1.0f / 720 + x2 * (1.0f / 40320));
    return 1.0f + x2 * (-0.5f + x2 * tail);
}

// sin(x + shift * pi/2), within 2e-7 for |x| < 10,000.
ENV_FN float pf_shifted_sin(float x, uint32_t shift) {
    float rounded = x * (2.0f / PF_PI) + PF_ROUNDER;
    float rest = pf_less_quarter_turns(x, rounded - PF_ROUNDER);
    float sine = pf_small_sin(rest), cosine = pf_small_cos(rest);
    uint32_t quadrant = pf_bits(rounded) + shift;
    return pf_from_bits(pf_bits(quadrant & 1 ? cosine : sine) ^ (quadrant & 2) << 30);
}

// The sine and cosine of one angle share their work once inlined.
ENV_FN float pf_sin(float x) { return pf_shifted_sin(x, 0); }
ENV_FN float pf_cos(float x) { return pf_shifted_sin(x, 1); }
