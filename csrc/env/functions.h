// Elementary functions over all floats. They vectorise, and give the same bits on every instruction
// set and device. So every NaN that they make is one NaN, and a subnormal result is 0.
#pragma once

#include "maths.h"

#define PF_NOT_A_NUMBER pf_from_bits(0x7fc00000u)
#define PF_LEAST_NORMAL 1.17549435e-38f
// ln 2 in two parts, so that the first's product with an exponent is exact.
#define PF_LN2_HIGH 0.693359375f
#define PF_LN2_LOW (-2.12194440e-4f)

// Conditions are masks of 32 bits here. GCC cannot vectorise nested selects or joined `bool`s if
// some are the same in every lane, as they are when an argument is a parameter.
ENV_FN uint32_t pf_mask(bool condition) { return 0u - (uint32_t)condition; }

ENV_FN float pf_blend(uint32_t mask, float set, float clear) {
    return pf_from_bits((pf_bits(set) & mask) | (pf_bits(clear) & ~mask));
}

ENV_FN float pf_pick(bool condition, float yes, float no) {
    return pf_blend(pf_mask(condition), yes, no);
}

// `size`, which is not negative, with the sign of `x`.
ENV_FN float pf_signed_as(float size, float x) {
    return pf_from_bits(pf_bits(size) | (pf_bits(x) & 0x80000000u));
}

// Exact. A float of 2^23 or more is a whole number already.
ENV_FN float pf_floor(float x) {
    float nearest = pf_signed_as((pf_abs(x) + 8388608.0f) - 8388608.0f, x);
    return pf_pick(pf_abs(x) < 8388608.0f, pf_pick(nearest > x, nearest - 1.0f, nearest), x);
}

// Relative error under 2e-7.
ENV_FN float pf_exp(float x) {
    const float least = -87.3365f,
                bounded = pf_pick(x < 89.0f, pf_pick(x > least, x, least), 89.0f);
    float rounded = bounded * 1.44269504f + PF_ROUNDER, twos = rounded - PF_ROUNDER;
    float r = (bounded - twos * PF_LN2_HIGH) - twos * PF_LN2_LOW;
    float tail = 1.0f / 24 + r * (1.0f / 120 + r * (1.0f / 720 + r * (1.0f / 5040)));
    float series = 1.0f + (r + r * r * (0.5f + r * (1.0f / 6 + r * tail)));
    // 2^128 is not a float, so the scale comes in two halves.
    int power = (int)(pf_bits(rounded) - pf_bits(PF_ROUNDER)), half = power >> 1;
    float scaled = series * pf_from_bits((uint32_t)(127 + half) << 23) *
                   pf_from_bits((uint32_t)(127 + power - half) << 23);
    return pf_pick(x == x, pf_pick(x < least, 0.0f, scaled), PF_NOT_A_NUMBER);
}

// The natural logarithm. Relative error under 2e-7.
ENV_FN float pf_log(float x) {
    uint32_t tiny = pf_mask(x < PF_LEAST_NORMAL), bits = pf_bits(pf_blend(tiny, x * 8388608.0f, x));
    int power = (int32_t)(bits - pf_bits(0.70710678f)) >> 23;
    float f = pf_from_bits(bits - ((uint32_t)power << 23)) - 1.0f;
    // log(1 + f) = 2 atanh(s), and 2s = f - sf, which keeps the largest term exact.
    float s = f / (2.0f + f), s2 = s * s;
    float tail = s2 * (2.0f / 3 + s2 * (2.0f / 5 + s2 * (2.0f / 7 + s2 * (2.0f / 9))));
    float twos = (float)(power - (int)(tiny & 23));
    float sum = twos * PF_LN2_HIGH + (f + (twos * PF_LN2_LOW - s * (f - tail)));
    float outside = pf_pick(x == 0.0f, -PF_INFINITY, PF_NOT_A_NUMBER);
    return pf_pick(x > 0.0f, pf_pick(x == PF_INFINITY, x, sum), outside);
}

// Relative error under 2e-7 (1 + |y log x|). A negative x needs a whole y, as in C.
ENV_FN float pf_pow(float x, float y) {
    float size = pf_pick(pf_abs(x) == 1.0f, 1.0f, pf_exp(y * pf_log(pf_abs(x))));
    float fraction = pf_pick(pf_floor(y) == y, 0.0f, 1.0f), half = 0.5f * y - pf_floor(0.5f * y);
    float result = pf_signed_as(size, pf_pick(half == 0.5f, x, 0.0f));
    float doubt = pf_pick(x > -PF_INFINITY, x * fraction, 0.0f); // negative if it has no value
    result = pf_pick(doubt < 0.0f, PF_NOT_A_NUMBER, pf_pick(x == x, result, PF_NOT_A_NUMBER));
    return pf_pick(y == 0.0f, 1.0f, result);
}

// Relative error under 3e-7. Below 0.75 it is Lambert's continued fraction, less its first term.
ENV_FN float pf_tanh(float x) {
    float size = pf_abs(x), s = pf_square(pf_pick(size > 1e-6f, size, 0.0f));
    uint32_t small = pf_mask(size < 0.75f);
    float above = pf_blend(small, s * (3465.0f + s * (189.0f + s)), 2.0f);
    float below =
        pf_blend(small, 10395.0f + s * (4725.0f + s * (210.0f + s)), pf_exp(2.0f * size) + 1.0f);
    float result = pf_blend(small, size, 1.0f) * (1.0f - above / below);
    return pf_pick(x == x, pf_signed_as(result, x), PF_NOT_A_NUMBER);
}

// The angle of the point (x, y), from -pi to pi, within 4e-7. Zeros and infinities are as in C.
ENV_FN float pf_atan2(float y, float x) {
    uint32_t steep = pf_mask(pf_abs(y) > pf_abs(x));
    float low = pf_abs(pf_blend(steep, x, y)), high = pf_abs(pf_blend(steep, y, x));
    float slope = pf_pick(high == 0.0f, 0.0f, pf_pick(low == high, 1.0f, low / high));
    uint32_t turned = pf_mask(slope > 0.41421356f); // by pi/4, which keeps the series short
    float t = pf_blend(turned, (slope - 1.0f) / (slope + 1.0f),
                       pf_pick(slope < PF_LEAST_NORMAL, 0.0f, slope));
    float s = t * t, tail = 1.0f / 9 + s * (-1.0f / 11 + s * (1.0f / 13 + s * (-1.0f / 15)));
    float series = t + t * s * (-1.0f / 3 + s * (1.0f / 5 + s * (-1.0f / 7 + s * tail)));
    float angle = series + pf_blend(turned, PF_PI / 4, 0.0f);
    angle = pf_blend(steep, PF_PI / 2 - angle, angle);
    angle = pf_blend(0u - (pf_bits(x) >> 31), PF_PI - angle, angle);
    return pf_pick(low + high >= 0.0f, pf_signed_as(angle, y), PF_NOT_A_NUMBER);
}
