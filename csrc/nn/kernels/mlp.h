// The arithmetic of nn/mlp.h.
#pragma once

#include "nn/kernels/functions.h"
#include "nn/kernels/mingru.h"
#include "nn/kernels/sparse.h"
#include "nn/mlp.h"

// Floats from one sample to the next in what a layer reads.
static inline size_t input_pitch(const pf_mlp *mlp, int layer) {
    return layer == 0 ? (size_t)mlp->inputs : mlp->layers[layer - 1].weight.pitch;
}

static pf_column *forward(const pf_mlp *mlp, int thread, const float *inputs, int count) {
    const pf_mlp_scratch *scratch = &mlp->scratch[thread];
    const bool uses_tanh = mlp->activation == PF_TANH;
    const float *x = inputs;
    for (int layer = 0; layer < mlp->hidden_layers; layer++) {
        const pf_tensor *weight = &mlp->layers[layer].weight;
        const size_t pitch = weight->pitch;
        float *y = scratch->hidden[layer];
        multiply_any((Product){x, input_pitch(mlp, layer), 1, pf_weights(weight), y, count,
                               weight->padded_rows, pf_width(weight), pitch},
                     uses_tanh ? ADD_BIAS : ADD_BIAS_RELU);
        if (uses_tanh)
            for (size_t i = 0; i < count * pitch; i++) y[i] = pf_tanh(y[i]);
        x = y;
    }
    const pf_layer *last = &mlp->layers[mlp->hidden_layers];
    const float *weights = pf_weights(&last->weight), *bias = pf_weights(&last->bias);
    const size_t width = pf_width(&last->weight), pitch = last->weight.pitch;
    if (mlp->state_size) x = mingru_forward(mlp, &scratch->core, x, pitch, count);
    for (int k = 0; k < mlp->outputs; k++)
        dot_rows(x, count, width, pitch, weights + k * pitch, bias[k], scratch->outputs[k]);
    return scratch->outputs;
}

static void begin_backward(const pf_mlp *mlp, int thread) {
    pf_clear_gradient(&mlp->parameters, thread);
    for (int layer = 1; layer < mlp->hidden_layers; layer++) {
        const pf_tensor *weight = &mlp->layers[layer].weight;
        transpose(pf_weights(weight), weight->padded_rows, pf_width(weight), weight->pitch,
                  mlp->scratch[thread].transposed[layer], input_pitch(mlp, layer));
    }
    const pf_tensor *gates = &mlp->gates.weight;
    if (mlp->state_size)
        transpose(pf_weights(gates), gates->padded_rows, pf_width(gates), gates->pitch,
                  mlp->scratch[thread].core.transposed, input_pitch(mlp, mlp->hidden_layers));
}

// Each layer's activations are overwritten by their own gradient once nothing else needs them.
static void backward(const pf_mlp *mlp, int thread, int gradient, const float *inputs, int count) {
    const pf_mlp_scratch *scratch = &mlp->scratch[thread];
    const Ending through = mlp->activation == PF_TANH ? THROUGH_TANH : THROUGH_RELU;
    float *const *hidden = scratch->hidden;

    int layer = mlp->hidden_layers - 1;
    const pf_tensor *weight = &mlp->layers[layer + 1].weight;
    const size_t outputs = mlp->outputs;
    const float *grad_outputs = scratch->outputs[0];
    float *top = mlp->state_size ? scratch->core.mixed : hidden[layer];
    if (gradient != PF_NO_GRADIENT) {
        float *grad_bias = pf_gradient(&mlp->layers[layer + 1].bias, gradient);
        for (size_t k = 0; k < outputs; k++)
            grad_bias[k] += total(grad_outputs + k * PF_TILE, count);
        multiply((Product){grad_outputs, PF_TILE, 1, top, pf_gradient(weight, gradient), outputs,
                           count, pf_width(weight), weight->pitch},
                 ACCUMULATE);
    }
    multiply((Product){grad_outputs, 1, PF_TILE, pf_weights(weight), top, count, outputs,
                       pf_width(weight), weight->pitch},
             mlp->state_size ? REPLACE : through);
    if (mlp->state_size)
        mingru_backward(mlp, &scratch->core, gradient, hidden[layer], weight->pitch, count);

    for (; layer >= 0; layer--) {
        weight = &mlp->layers[layer].weight;
        const size_t width = pf_width(weight), pitch = weight->pitch;
        const size_t x_width = weight->padded_rows, x_pitch = input_pitch(mlp, layer);
        const float *x = layer == 0 ? inputs : hidden[layer - 1];
        if (gradient != PF_NO_GRADIENT) {
            multiply_any((Product){x, 1, x_pitch, hidden[layer], pf_gradient(weight, gradient),
                                   x_width, count, width, pitch},
                         ACCUMULATE);
            add_rows(hidden[layer], count, pitch, pf_gradient(&mlp->layers[layer].bias, gradient));
        }
        if (layer > 0)
            multiply_any((Product){hidden[layer], pitch, 1, scratch->transposed[layer],
                                   hidden[layer - 1], count, width, x_width, x_pitch},
                         through);
    }
}

static void input_gradient(const pf_mlp *mlp, int thread, int count, int first, pf_column *out) {
    const pf_tensor *weight = &mlp->layers[0].weight;
    for (int k = first; k < mlp->inputs; k++)
        dot_rows(mlp->scratch[thread].hidden[0], count, pf_width(weight), weight->pitch,
                 pf_weights(weight) + k * weight->pitch, 0.0f, out[k - first]);
}
