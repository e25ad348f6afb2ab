// exp, log, tanh and noise without branches or calls, so that loops over them vectorise.
#pragma once

#include "env/maths.h"
#include "env/random.h"
#include "nn/tile.h"

#define EACH_SAMPLE _Pragma("GCC unroll 1") for (int i = 0; i < PF_TILE; i++)
#define TILE_ARRAY _Alignas(64) float
#define PF_LN2 0.69314718f
#define HALF_LOG_TWO_PI 0.91893853f

// Relative error under 3e-7; exactly 0 below -87, and saturating above 87.
ENV_FN float pf_exp(float x) {
    float bounded = pf_clamp(x, -87.0f, 87.0f);
    float rounded = bounded * (1.0f / PF_LN2) + PF_ROUNDER, k = rounded - PF_ROUNDER;
    float r = (bounded - k * 0.693359375f) + k * 2.12194440e-4f; // less k ln 2, in two parts
    float tail = 1.0f / 6 + r * (1.0f / 24 + r * (1.0f / 120 + r * (1.0f / 720)));
    float series = 1.0f + r * (1.0f + r * (0.5f + r * tail));
    return x < -87.0f ? 0.0f : pf_from_bits(pf_bits(series) + (pf_bits(rounded) << 23));
}

// For a positive, normal x = m * 2^k with m near 1: log m = 2 atanh((m - 1) / (m + 1)).
ENV_FN float pf_log(float x) {
    int32_t k = (int32_t)(pf_bits(x) - pf_bits(0.70710678f)) >> 23;
    float m = pf_from_bits(pf_bits(x) - ((uint32_t)k << 23));
    float s = (m - 1.0f) / (m + 1.0f), s2 = s * s;
    return (float)k * PF_LN2 + s * (2.0f + s2 * (2.0f / 3 + s2 * (2.0f / 5 + s2 * (2.0f / 7))));
}

// A minimax fit up to 7.5, and constant from there. The error is under 1e-6.
ENV_FN float pf_tanh(float x) {
    float bounded = pf_clamp(x, -7.5f, 7.5f), s = bounded * bounded;
    float above = 1.0f + s * (1.29680614e-1f + s * (2.99704640e-3f + s * 1.19405905e-5f));
    float tail = 2.40024529e-2f + s * (2.45254644e-4f + s * 2.62640921e-7f);
    return bounded * above / (1.0f + s * (4.63013322e-1f + s * tail));
}

// 1 - tanh(x)^2, which keeps its sign and its precision where tanh is near 1. It is never
// subnormal.
ENV_FN float pf_tanh_slope(float x) {
    float e = pf_exp(-2.0f * pf_min(pf_abs(x), 15.0f));
    return 4.0f * e / ((1.0f + e) * (1.0f + e));
}

ENV_FN Rng rng_at(Rng stream, uint32_t counter) {
    stream.counter = counter;
    return stream;
}

// A stream's Gaussian number at an index, by Box and Muller's transform.
ENV_FN float pf_gaussian(Rng stream, uint32_t index, float std) {
    Rng rng = rng_at(stream, 2 * index);
    float length = pf_sqrt(pf_abs(2.0f * pf_log(1.0f - pf_uniform(&rng, 0.0f, 1.0f))));
    return std * length * pf_cos(pf_uniform(&rng, -PF_PI, PF_PI));
}
