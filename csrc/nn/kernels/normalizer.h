// The arithmetic of nn/normalizer.h.
#pragma once

#include <string.h>

#include "env/maths.h"
#include "nn/normalizer.h"

static void normalize(const pf_normalizer *normalizer, const float *restrict inputs, int count,
                      float *restrict outputs, const pf_feature_sums *sums) {
    const float *restrict mean = normalizer->mean, *restrict scale = normalizer->scale;
    const float clip = normalizer->clip;
    const size_t period = normalizer->period, size = (size_t)count * normalizer->features;
    if (!normalizer->is_on) {
        memcpy(outputs, inputs, size * sizeof(float));
        return;
    }
    for (size_t start = 0; start < size; start += period) {
        const float *x = inputs + start;
        const size_t length = size - start < period ? size - start : period;
        if (sums) {
            double *restrict differences = sums->differences, *restrict squares = sums->squares;
            for (size_t i = 0; i < length; i++) {
                double difference = x[i] - mean[i];
                differences[i] += difference;
                squares[i] += difference * difference;
            }
        }
        for (size_t i = 0; i < length; i++)
            outputs[start + i] = pf_clamp((x[i] - mean[i]) * scale[i], -clip, clip);
    }
}
