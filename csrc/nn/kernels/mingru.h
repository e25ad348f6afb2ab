// A MinGRU (Feng et al., 2024) with a highway around it. For a sample whose hidden layers gave x:
//
//   update, candidate, blend = gates(x)
//   memory = lerp(previous, candidate, sigmoid(update))
//   mixed = lerp(x, memory, sigmoid(blend))
//
// The gates see only x, so a tile's matrix products need not wait for the steps of its sequences.
#pragma once

#include "nn/kernels/functions.h"
#include "nn/kernels/sparse.h"
#include "nn/mlp.h"

ENV_FN float sigmoid(float x) { return 1.0f / (1.0f + pf_exp(-x)); }

// It leaves the two sigmoids in `gates`.
ENV_FN void mingru_step(int size, const float *restrict x, const float *restrict previous,
                        float *restrict update, const float *restrict candidate,
                        float *restrict blend, float *restrict memory, float *restrict mixed) {
    for (int k = 0; k < size; k++) {
        update[k] = sigmoid(update[k]);
        blend[k] = sigmoid(blend[k]);
        memory[k] = previous[k] + update[k] * (candidate[k] - previous[k]);
        mixed[k] = x[k] + blend[k] * (memory[k] - x[k]);
    }
}

// Each gate is replaced by its gradient, and `mixed` by that of x by way of the highway.
ENV_FN void mingru_step_back(int size, const float *restrict x, const float *restrict previous,
                             float *restrict update, float *restrict candidate,
                             float *restrict blend, const float *restrict memory,
                             float *restrict mixed, float *restrict carry) {
    for (int k = 0; k < size; k++) {
        const float z = update[k], b = blend[k], grad_memory = carry[k] + mixed[k] * b;
        blend[k] = mixed[k] * (memory[k] - x[k]) * b * (1.0f - b);
        update[k] = grad_memory * (candidate[k] - previous[k]) * z * (1.0f - z);
        candidate[k] = grad_memory * z;
        mixed[k] *= 1.0f - b;
        const float earlier = grad_memory * (1.0f - z);
        carry[k] = pf_abs(earlier) < 1e-25f ? 0.0f : earlier; // it would decay into subnormals
    }
}

// From x[count][pitch] to the scratch's `mixed`.
static const float *mingru_forward(const pf_mlp *mlp, const pf_mingru_scratch *core, const float *x,
                                   size_t pitch, int count) {
    const pf_tensor *weight = &mlp->gates.weight;
    const int size = mlp->state_size;
    multiply_any((Product){x, pitch, 1, pf_weights(weight), core->gates, count, weight->padded_rows,
                           pf_width(weight), weight->pitch},
                 ADD_BIAS);
    for (int i = 0; i < count; i++) {
        float *gates = core->gates + i * weight->pitch;
        mingru_step(size, x + i * pitch, core->previous[i], gates, gates + size, gates + 2 * size,
                    core->memory + i * pitch, core->mixed + i * pitch);
    }
    return core->mixed;
}

// From the gradient in `mixed` to that of the last hidden layer's sums, which replaces x.
static void mingru_backward(const pf_mlp *mlp, const pf_mingru_scratch *core, int gradient,
                            float *x, size_t pitch, int count) {
    const pf_tensor *weight = &mlp->gates.weight;
    const int size = mlp->state_size;
    for (int i = count - 1; i >= 0; i--) {
        float *gates = core->gates + i * weight->pitch;
        const float *memory = core->memory + i * pitch;
        if (i < count - 1 && core->previous[i + 1] != memory)
            memset(core->carry, 0, size * sizeof(float));
        mingru_step_back(size, x + i * pitch, core->previous[i], gates, gates + size,
                         gates + 2 * size, memory, core->mixed + i * pitch, core->carry);
    }
    const size_t inputs = weight->padded_rows, width = pf_width(weight);
    multiply_any((Product){x, 1, pitch, core->gates, pf_gradient(weight, gradient), inputs, count,
                           width, weight->pitch},
                 ACCUMULATE);
    add_rows(core->gates, count, weight->pitch, pf_gradient(&mlp->gates.bias, gradient));
    multiply((Product){core->gates, weight->pitch, 1, core->transposed, core->mixed, count, width,
                       inputs, pitch},
             ACCUMULATE);
    const Ending through = mlp->activation == PF_TANH ? THROUGH_TANH : THROUGH_RELU;
    for (size_t at = 0; at < count * pitch; at += LANES)
        finish(through, AT(core->mixed + at), x + at);
}
