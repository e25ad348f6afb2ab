// Adam and Muon. Muon steps along a matrix's momentum with its singular values brought near 1.
#pragma once

#include <string.h>

#include "learn/kernels.h"
#include "learn/network.h"

#define ADAM_STEP_SIZE 0.2f // the usual root mean square of Adam's step, which Muon's is scaled to
static const float QUINTIC[3] = {3.4445f, -4.7750f, 2.0315f}; // Keller Jordan's, for 5 rounds

// Updates both moments of some weights, and moves the weights if `moves`.
ENV_FN void track_moments(const pf_learner *learner, const pf_step *step, size_t first, size_t last,
                          bool moves) {
    float *restrict weights = learner->weights, *restrict gradient = learner->gradient;
    float *restrict moment1 = learner->moment1, *restrict moment2 = learner->moment2;
    const pf_hyper hyper = *step->hyper;
    const float scale = step->scale, rate = hyper.learning_rate / step->correction1;
    const float per_correction2 = 1.0f / step->correction2;
    for (size_t i = first; i < last; i++) {
        float g = gradient[i] * scale;
        float m = hyper.beta1 * moment1[i] + (1.0f - hyper.beta1) * g;
        float v = hyper.beta2 * moment2[i] + (1.0f - hyper.beta2) * g * g;
        // A dead unit's moments would decay into subnormals, which many CPUs handle slowly.
        moment1[i] = pf_abs(m) < 1e-30f ? 0.0f : m;
        moment2[i] = v < 1e-30f ? 0.0f : v;
        if (moves) weights[i] -= rate * m / (pf_sqrt(v * per_correction2) + hyper.epsilon);
    }
}

static void adam(const pf_learner *learner, const pf_step *step, size_t first, size_t last) {
    track_moments(learner, step, first, last, true);
}

// Newton and Schulz's iteration, x = (a + b g + c g g) x with g = x x', on x[rows][width] of norm 1
// in work[0]. Rows past `used` are zero. Returns the result, and leaves work[0] free.
static float *orthogonalise(float *const work[4], size_t used, size_t rows, size_t width) {
    float *x = work[0], *other = work[1], *gram = work[2], *factor = work[3];
    for (int round = 0; round < 5; round++) {
        transpose(x, rows, width, width, other, rows);
        multiply((Product){x, width, 1, other, gram, used, width, rows, rows}, REPLACE);
        multiply((Product){gram, rows, 1, gram, factor, used, used, rows, rows}, REPLACE);
        for (size_t i = 0; i < used * rows; i++)
            factor[i] = QUINTIC[1] * gram[i] + QUINTIC[2] * factor[i];
        for (size_t i = 0; i < used; i++) factor[i * rows + i] += QUINTIC[0];
        multiply((Product){factor, rows, 1, x, other, used, used, width, width}, REPLACE);
        memset(other + used * width, 0, (rows - used) * width * sizeof(float));
        float *result = other;
        other = x;
        x = result;
    }
    return x;
}

// Fills x[rows][width] with a layer's Nesterov momentum, scaled to norm 1.
static void look_ahead(const pf_learner *learner, const pf_step *step, size_t first, size_t inputs,
                       size_t rows, float *restrict x) {
    const size_t width = learner->width, pitch = learner->pitch;
    const float *gradient = learner->gradient + first, *momentum = learner->moment1 + first;
    const float beta = step->hyper->beta1, own = (1.0f - beta) * step->scale;
    vec squares = {0};
    for (size_t row = 0; row < inputs; row++) {
        for (size_t column = 0; column < width; column += LANES) {
            const size_t at = row * pitch + column;
            const vec ahead = own * AT(gradient + at) + beta * AT(momentum + at);
            AT(x + row * width + column) = ahead;
            squares += ahead * ahead;
        }
    }
    memset(x + inputs * width, 0, (rows - inputs) * width * sizeof(float));
    const float per_norm = 1.0f / (pf_sqrt(total((const float *)&squares, LANES)) + 1e-12f);
    for (size_t i = 0; i < inputs * width; i++) { // the products of the tiniest would be subnormal
        const float scaled = x[i] * per_norm;
        x[i] = pf_abs(scaled) < 1e-15f ? 0.0f : scaled;
    }
}

static void muon(const pf_learner *learner, pf_scratch *scratch, const pf_step *step, int tower,
                 int layer) {
    const size_t width = learner->width, pitch = learner->pitch, hidden = learner->config.hidden;
    const size_t inputs = layer_inputs(learner, layer), rows = pf_round_up(inputs, PF_GROUP);
    const size_t first = learner->tower[tower].layer[layer], bias = first + inputs * pitch;
    track_moments(learner, step, first, bias, false);
    adam(learner, step, bias, bias + pitch);

    float *const *work = scratch->muon, *direction;
    if (rows <= width) {
        look_ahead(learner, step, first, inputs, rows, work[0]);
        direction = orthogonalise(work, inputs, rows, width);
    } else { // the iteration is cheaper on the shorter side
        look_ahead(learner, step, first, inputs, rows, work[1]);
        transpose(work[1], rows, width, width, work[0], rows);
        transpose(orthogonalise(work, width, width, rows), width, rows, rows, work[0], width);
        direction = work[0];
    }
    const size_t longer = layer == 0 && inputs > hidden ? inputs : hidden;
    const float rate = step->hyper->learning_rate * ADAM_STEP_SIZE * pf_sqrt((float)longer);
    for (size_t row = 0; row < inputs; row++)
        for (size_t column = 0; column < width; column += LANES)
            AT(learner->weights + first + row * pitch + column) -=
                rate * AT(direction + row * width + column);
}
