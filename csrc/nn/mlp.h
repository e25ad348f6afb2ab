// A multilayer perceptron: hidden layers, each followed by the activation, and an output layer.
// Its forward and backward passes are in nn/kernels.h.
#pragma once

#include "nn/tensor.h"

enum { PF_MAX_HIDDEN_LAYERS = 16 };
enum { PF_NO_GRADIENT = -1 }; // in place of a gradient's index

typedef enum { PF_RELU, PF_TANH } pf_activation;

// A hidden layer's weight is transposed, and its bias is the row after the weight's last.
typedef struct {
    pf_tensor weight, bias;
} pf_layer;

// One thread's working memory, for one tile.
typedef struct {
    float *hidden[PF_MAX_HIDDEN_LAYERS];     // [PF_TILE][pitch]; then their gradients
    float *transposed[PF_MAX_HIDDEN_LAYERS]; // of each hidden layer's weight but the first
    pf_column *outputs;                      // then their gradients
} pf_mlp_scratch;

typedef struct {
    int inputs, outputs, hidden_layers;
    pf_activation activation;
    pf_layer layers[PF_MAX_HIDDEN_LAYERS + 1];
    pf_parameters parameters;
    pf_mlp_scratch *scratch; // [threads]
} pf_mlp;

// `sizes` has the outputs of each of `layers` layers, at least two. This sets each layer's tensors,
// which point into `mlp`, so it must not move.
void pf_mlp_init(pf_mlp *mlp, int inputs, const int *sizes, int layers, pf_activation activation,
                 int threads, pf_arena *arena);
