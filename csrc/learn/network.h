// The MLP's forward and backward passes over one tile.
#pragma once

#include "learn/functions.h"
#include "learn/learner.h"
#include "learn/sparse.h"

static inline size_t layer_inputs(const pf_learner *learner, int layer) {
    return layer == 0 ? learner->config.features : learner->width;
}

static inline size_t input_pitch(const pf_learner *learner, int layer) {
    return layer == 0 ? learner->config.features : learner->pitch;
}

// From obs[count][features] to the tower's rows of scratch->outputs.
static void forward(const pf_learner *learner, pf_scratch *scratch, int index, const float *obs,
                    int count) {
    const pf_tower *tower = &learner->tower[index];
    const size_t width = learner->width, pitch = learner->pitch;
    const float *x = obs;
    for (int layer = 0; layer < learner->config.layers; layer++) {
        const size_t inputs = layer_inputs(learner, layer), stride = input_pitch(learner, layer);
        const float *weights = learner->weights + tower->layer[layer];
        float *y = scratch->hidden[index][layer];
        multiply_any((Product){x, stride, 1, weights, y, count, inputs, width, pitch},
                     learner->config.use_tanh ? ADD_BIAS : ADD_BIAS_RELU);
        if (learner->config.use_tanh)
            for (size_t i = 0; i < count * pitch; i++) y[i] = pf_tanh(y[i]);
        x = y;
    }
    for (int k = 0; k < tower->outputs; k++)
        dot_rows(x, count, width, pitch, learner->weights + tower->head + k * pitch,
                 learner->weights[tower->head_bias + k], scratch->outputs[tower->first_output + k]);
}

// Must follow each change of the weights, before `backward`.
static void transpose_weights(const pf_learner *learner, pf_scratch *scratch) {
    const size_t width = learner->width, pitch = learner->pitch;
    for (int index = 0; index < learner->towers; index++)
        for (int layer = 1; layer < learner->config.layers; layer++)
            transpose(learner->weights + learner->tower[index].layer[layer], width, width, pitch,
                      scratch->transposed[index][layer], pitch);
}

// Adds to scratch->gradient, given the outputs' gradients in scratch->outputs. Each layer's
// activations are overwritten by their own gradient once nothing else needs them.
static void backward(const pf_learner *learner, pf_scratch *scratch, int index, int count) {
    const pf_tower *tower = &learner->tower[index];
    const size_t width = learner->width, pitch = learner->pitch, outputs = tower->outputs;
    const Ending through = learner->config.use_tanh ? THROUGH_TANH : THROUGH_RELU;
    float *const *hidden = scratch->hidden[index];
    float *gradient = scratch->gradient;

    int layer = learner->config.layers - 1;
    const float *slopes = scratch->outputs[tower->first_output];
    for (size_t k = 0; k < outputs; k++)
        gradient[tower->head_bias + k] += total(slopes + k * PF_TILE, count);
    multiply((Product){slopes, PF_TILE, 1, hidden[layer], gradient + tower->head, outputs, count,
                       width, pitch},
             ACCUMULATE);
    multiply((Product){slopes, 1, PF_TILE, learner->weights + tower->head, hidden[layer], count,
                       outputs, width, pitch},
             through);

    for (; layer >= 0; layer--) {
        const size_t inputs = layer_inputs(learner, layer), stride = input_pitch(learner, layer);
        float *x = layer == 0 ? scratch->obs : hidden[layer - 1];
        float *sums = gradient + tower->layer[layer];
        multiply_any((Product){x, 1, stride, hidden[layer], sums, inputs, count, width, pitch},
                     ACCUMULATE);
        add_rows(hidden[layer], count, pitch, sums + inputs * pitch);
        if (layer > 0)
            multiply_any((Product){hidden[layer], pitch, 1, scratch->transposed[index][layer], x,
                                   count, width, width, pitch},
                         through);
    }
}
