// A multilayer perceptron: hidden layers, each followed by the activation, and an output layer.
// It may have a MinGRU before the output layer. Its forward and backward passes are in
// nn/kernels.h.
#pragma once

#include "nn/tensor.h"

enum { PF_MAX_HIDDEN_LAYERS = 16 };
enum { PF_NO_GRADIENT = -1 }; // in place of a gradient's index

typedef enum { PF_RELU, PF_TANH } pf_activation;

// A hidden layer's weight is transposed, and its bias is the row after the weight's last.
typedef struct {
    pf_tensor weight, bias;
} pf_layer;

// The caller sets `previous` before `forward`. Where that is the `memory` of the sample before, the
// two are one sequence, and `backward` follows it.
typedef struct {
    const float *previous[PF_TILE]; // each sample's state before its step
    float *gates;                   // [PF_TILE][pitch]: update, candidate, blend; then gradients
    float *memory;                  // [PF_TILE][pitch]: each sample's state after its step
    float *mixed;                   // [PF_TILE][pitch]: the outputs; then their gradients
    float *carry; // the gradient of the last sample's `memory`; then of the first's `previous`
    float *transposed;
} pf_mingru_scratch;

// One thread's working memory, for one tile.
typedef struct {
    float *hidden[PF_MAX_HIDDEN_LAYERS];     // [PF_TILE][pitch]; then their gradients
    float *transposed[PF_MAX_HIDDEN_LAYERS]; // of each hidden layer's weight but the first
    pf_column *outputs;                      // then their gradients
    pf_mingru_scratch core;
} pf_mlp_scratch;

typedef struct {
    int inputs, outputs, hidden_layers;
    pf_activation activation;
    pf_layer layers[PF_MAX_HIDDEN_LAYERS + 1];
    int state_size; // 0, or with a MinGRU the width of the last hidden layer
    pf_layer gates; // the MinGRU's
    pf_parameters parameters;
    pf_mlp_scratch *scratch; // [threads]
} pf_mlp;

// `sizes` has the outputs of each of `layers` layers, at least two. This sets each layer's tensors,
// which point into `mlp`, so it must not move.
void pf_mlp_init(pf_mlp *mlp, int inputs, const int *sizes, int layers, pf_activation activation,
                 int has_core, int threads, pf_arena *arena);

// A sample's state after the thread's latest `forward`.
static inline float *pf_mlp_memory(const pf_mlp *mlp, int thread, int sample) {
    const size_t pitch = mlp->layers[mlp->hidden_layers - 1].weight.pitch;
    return mlp->scratch[thread].core.memory + sample * pitch;
}
