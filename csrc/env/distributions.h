// Draws that are not uniform. None loops on the stream, so that they vectorise.
#pragma once

#include "functions.h"
#include "random.h"

// Uniform above 0 and up to 1. Its steps of 2^-31 near 0 give a logarithm its long tail.
ENV_FN float pf_positive_fraction(Rng *rng) {
    return ((float)(int32_t)(pf_random(rng) >> 1) + 0.5f) * (1.0f / 2147483648.0f);
}

// By Box and Muller's transform. The tails end at 6.66 standard deviations.
ENV_FN float pf_normal_from(float fraction, float angle) {
    return pf_sqrt(pf_abs(2.0f * pf_log(fraction))) * pf_cos(angle);
}

ENV_FN float pf_normal(Rng *rng, float mean, float deviation) {
    float fraction = pf_positive_fraction(rng);
    return mean + deviation * pf_normal_from(fraction, pf_uniform(rng, -PF_PI, PF_PI));
}

// The tail ends at 22 times the mean.
ENV_FN float pf_exponential(Rng *rng, float mean) {
    return mean * pf_abs(pf_log(pf_positive_fraction(rng)));
}

// Poisson's distribution function, summed from 0 until it passes a uniform number.
typedef struct {
    float term, sum;
    int count;
} pf_poisson_sum;

ENV_FN void pf_add_poisson_term(pf_poisson_sum *so_far, float mean, float uniform, int k) {
    bool goes_on = (uniform > so_far->sum) & (so_far->term > 1e-8f);
    so_far->count += goes_on;
    so_far->term = goes_on ? so_far->term * mean * (1.0f / (float)k) : 0.0f;
    so_far->sum += so_far->term;
}

// The count whose place in the distribution is `uniform`, for a mean under 10.
ENV_FN int pf_small_poisson(float mean, float uniform) {
    float none = pf_exp(-mean);
    pf_poisson_sum so_far = {none, none, 0};
    PF_UNROLLED
    for (int k = 1; k <= 3; k++) pf_add_poisson_term(&so_far, mean, uniform, k);
    if (uniform > so_far.sum) { // a Records env with a small mean seldom comes here
        PF_UNROLLED
        for (int k = 4; k <= 32; k++) pf_add_poisson_term(&so_far, mean, uniform, k);
    }
    return so_far.count;
}

// For larger means: the standard normal number `w`, bent by Cornish and Fisher's series.
ENV_FN int pf_large_poisson(float mean, float w) {
    float w2 = w * w, root = pf_sqrt(mean);
    float fine = (-8.0f / 405 + w2 * (7.0f / 810 + w2 * (1.0f / 270))) / root;
    float bend = (2.0f + w2) * (1.0f / 6) + (fine - w * (2.0f + w2) * (1.0f / 72)) / root;
    float whole = pf_floor(mean); // apart, or a large mean would round the rest
    return (int)pf_max(whole + pf_floor((mean - whole) + root * w + bend), 0.0f);
}

// A count with a mean from 0 to 1e6; other means are brought into that range, and a NaN is 0.
// The chance of at most k is within 1e-6 of the true one for a mean under 10, and 1e-4 above.
ENV_FN int pf_poisson(Rng *rng, float mean) {
    float uniform = pf_positive_fraction(rng), angle = pf_uniform(rng, -PF_PI, PF_PI);
    // The sum makes it differ from lane to lane, as GCC needs for the branch below.
    mean = pf_pick(mean > 0.0f, pf_pick(mean < 1e6f, mean, 1e6f), 0.0f) + 0.0f * uniform;
    if (mean >= 10.0f) return pf_large_poisson(mean, pf_normal_from(uniform, angle));
    return pf_small_poisson(mean, uniform);
}
