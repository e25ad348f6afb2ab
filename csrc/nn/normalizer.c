#include "nn/normalizer.h"

#include <string.h>

void pf_normalizer_init(pf_normalizer *normalizer, int features, pf_arena *arena) {
    const size_t period = (size_t)features * (features < 64 ? PF_VECTOR : 1);
    *normalizer = (pf_normalizer){.features = features, .period = period};
    normalizer->mean = pf_take(arena, period, sizeof(float));
    normalizer->scale = pf_take(arena, period, sizeof(float));
}

void pf_normalizer_set(pf_normalizer *normalizer, const float *mean, const float *scale,
                       float clip) {
    const size_t features = normalizer->features;
    for (size_t start = 0; start < normalizer->period; start += features) {
        memcpy(normalizer->mean + start, mean, features * sizeof(float));
        memcpy(normalizer->scale + start, scale, features * sizeof(float));
    }
    normalizer->clip = clip;
    normalizer->is_on = 1;
}

pf_feature_sums pf_take_feature_sums(const pf_normalizer *normalizer, pf_arena *arena) {
    double *differences = pf_take(arena, normalizer->period, sizeof(double));
    return (pf_feature_sums){differences, pf_take(arena, normalizer->period, sizeof(double))};
}

void pf_clear_feature_sums(const pf_normalizer *normalizer, pf_feature_sums sums) {
    memset(sums.differences, 0, normalizer->period * sizeof(double));
    memset(sums.squares, 0, normalizer->period * sizeof(double));
}

void pf_add_feature_sums(const pf_normalizer *normalizer, pf_feature_sums sums,
                         pf_feature_sums totals) {
    const size_t features = normalizer->features;
    for (size_t start = 0; start < normalizer->period; start += features) {
        for (size_t i = 0; i < features; i++) {
            totals.differences[i] += sums.differences[start + i];
            totals.squares[i] += sums.squares[start + i];
        }
    }
}
