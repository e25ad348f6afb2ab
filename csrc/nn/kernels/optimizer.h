// The arithmetic of nn/optimizer.h.
#pragma once

#include <string.h>

#include "env/maths.h"
#include "nn/kernels/matrix.h"
#include "nn/optimizer.h"

#define ADAM_STEP_SIZE 0.2f // the usual root mean square of Adam's step, which Muon's is scaled to
static const float QUINTIC[3] = {3.4445f, -4.7750f, 2.0315f}; // Keller Jordan's, for 5 rounds

// The part of a slot that lies within a span of the optimizer's arrays, as offsets in its tensor.
ENV_FN pf_span within(const pf_slot *slot, pf_span span) {
    const size_t start = slot->start, end = start + slot->tensor.size;
    if (span.last <= start || span.first >= end) return (pf_span){0, 0};
    return (pf_span){span.first > start ? span.first - start : 0,
                     (span.last < end ? span.last : end) - start};
}

static double sum_gradients(const pf_optimizer *optimizer, pf_span span, float scale) {
    const int threads = optimizer->threads;
    const int *spares = optimizer->spares_used;
    vec squares = {0};
    for (int index = 0; index < optimizer->num_slots; index++) {
        const pf_slot *slot = &optimizer->slots[index];
        const pf_span own = within(slot, span);
        float *const *gradients = slot->tensor.parameters->gradients;
        float *summed = optimizer->gradient + slot->start;
        const size_t offset = slot->tensor.offset;
        for (size_t i = own.first; i < own.last; i += LANES) {
            vec sum = {0};
            for (int thread = 0; thread < threads; thread++) {
                vec part = AT(gradients[thread] + offset + i);
                for (int spare = spares[thread] - 1; spare >= 0; spare--)
                    part += AT(gradients[pf_spare(thread, spare, threads)] + offset + i);
                sum += part;
            }
            AT(summed + i) = sum *= scale;
            squares += sum * sum;
        }
    }
    return total((const float *)&squares, LANES);
}

// Updates both moments of part of a tensor, and moves its weights if `moves`.
ENV_FN void track_moments(const pf_optimizer *optimizer, const pf_step *step, const pf_slot *slot,
                          pf_span own, bool moves) {
    float *restrict weights = pf_weights(&slot->tensor);
    const float *restrict gradient = optimizer->gradient + slot->start;
    float *restrict moment1 = optimizer->moment1 + slot->start;
    float *restrict moment2 = optimizer->moment2 + slot->start;
    const float beta1 = step->settings.beta1, beta2 = step->settings.beta2;
    const float epsilon = step->settings.epsilon, scale = step->scale;
    const float rate = step->settings.learning_rate / step->correction1;
    const float per_correction2 = 1.0f / step->correction2;
    for (size_t i = own.first; i < own.last; i++) {
        float g = gradient[i] * scale;
        float m = beta1 * moment1[i] + (1.0f - beta1) * g;
        float v = beta2 * moment2[i] + (1.0f - beta2) * g * g;
        // A dead unit's moments would decay into subnormals, which many CPUs handle slowly.
        moment1[i] = pf_abs(m) < 1e-30f ? 0.0f : m;
        moment2[i] = v < 1e-30f ? 0.0f : v;
        if (moves) weights[i] -= rate * m / (pf_sqrt(v * per_correction2) + epsilon);
    }
}

static void adam(const pf_optimizer *optimizer, const pf_step *step, pf_span span) {
    for (int index = 0; index < optimizer->num_slots; index++) {
        const pf_slot *slot = &optimizer->slots[index];
        if (!slot->uses_muon) track_moments(optimizer, step, slot, within(slot, span), true);
    }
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

// Fills x[rows][width] with a matrix's Nesterov momentum, scaled to norm 1.
static void look_ahead(const pf_optimizer *optimizer, const pf_step *step, const pf_slot *slot,
                       size_t rows, float *restrict x) {
    const size_t used = slot->tensor.padded_rows;
    const size_t width = pf_width(&slot->tensor), pitch = slot->tensor.pitch;
    const float *gradient = optimizer->gradient + slot->start;
    const float *momentum = optimizer->moment1 + slot->start;
    const float beta = step->settings.beta1, own = (1.0f - beta) * step->scale;
    vec squares = {0};
    for (size_t row = 0; row < used; row++) {
        for (size_t column = 0; column < width; column += LANES) {
            const size_t at = row * pitch + column;
            const vec ahead = own * AT(gradient + at) + beta * AT(momentum + at);
            AT(x + row * width + column) = ahead;
            squares += ahead * ahead;
        }
    }
    memset(x + used * width, 0, (rows - used) * width * sizeof(float));
    const float per_norm = 1.0f / (pf_sqrt(total((const float *)&squares, LANES)) + 1e-12f);
    for (size_t i = 0; i < used * width; i++) { // the products of the tiniest would be subnormal
        const float scaled = x[i] * per_norm;
        x[i] = pf_abs(scaled) < 1e-15f ? 0.0f : scaled;
    }
}

static void muon(const pf_optimizer *optimizer, const pf_step *step, const pf_slot *slot) {
    const pf_tensor *tensor = &slot->tensor;
    const size_t used = tensor->padded_rows, rows = pf_round_up(used, PF_VECTOR);
    const size_t width = pf_width(tensor), pitch = tensor->pitch;
    track_moments(optimizer, step, slot, (pf_span){0, tensor->size}, false);

    float *const *work = optimizer->scratch[slot->thread].muon, *direction;
    if (rows <= width) {
        look_ahead(optimizer, step, slot, rows, work[0]);
        direction = orthogonalise(work, used, rows, width);
    } else { // the iteration is cheaper on the shorter side
        look_ahead(optimizer, step, slot, rows, work[1]);
        transpose(work[1], rows, width, width, work[0], rows);
        transpose(orthogonalise(work, width, width, rows), width, rows, rows, work[0], width);
        direction = work[0];
    }
    const int longer = tensor->rows > tensor->columns ? tensor->rows : tensor->columns;
    const float rate = step->settings.learning_rate * ADAM_STEP_SIZE * pf_sqrt((float)longer);
    float *weights = pf_weights(tensor);
    for (size_t row = 0; row < used; row++)
        for (size_t column = 0; column < width; column += LANES)
            AT(weights + row * pitch + column) -= rate * AT(direction + row * width + column);
}

static void blend(float *restrict weights, const float *restrict others, size_t count,
                  float share) {
    for (size_t i = 0; i < count; i++) weights[i] = (1.0f - share) * weights[i] + share * others[i];
}
