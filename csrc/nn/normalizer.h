// Standardises each feature of a network's inputs, and measures the features as they pass.
#pragma once

#include "nn/arena.h"

// A few features are repeated, so that a run of rows is one flat vector loop.
typedef struct {
    int features, is_on; // when off, it copies its inputs
    size_t period;       // a multiple of `features`
    float *mean, *scale; // [period]
    float clip;
} pf_normalizer;

// Sums of the differences from the normaliser's mean, and of their squares.
typedef struct {
    double *differences, *squares; // [period]
} pf_feature_sums;

// It starts off.
void pf_normalizer_init(pf_normalizer *normalizer, int features, pf_arena *arena);
// Turns it on: x becomes (x - mean) * scale, clipped. The arrays have an entry for each feature.
void pf_normalizer_set(pf_normalizer *normalizer, const float *mean, const float *scale,
                       float clip);

pf_feature_sums pf_take_feature_sums(const pf_normalizer *normalizer, pf_arena *arena);
void pf_clear_feature_sums(const pf_normalizer *normalizer, pf_feature_sums sums);
// Adds `sums` to `totals`, whose arrays have an entry for each feature.
void pf_add_feature_sums(const pf_normalizer *normalizer, pf_feature_sums sums,
                         pf_feature_sums totals);
