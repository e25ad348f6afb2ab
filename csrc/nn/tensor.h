// Tensors of weights, and the flat arrays that hold them.
#pragma once

#include "nn/arena.h"

// Each thread sums a gradient of its own, in the layout of the weights.
typedef struct {
    float *weights;    // [size]
    float **gradients; // [threads][size]
    size_t size;
} pf_parameters;

// A matrix in some parameters; a vector has one row. Its padding is zeros, which stay zero because
// their gradients are.
typedef struct {
    const pf_parameters *parameters;
    size_t offset, size; // in floats, with the padding; multiples of PF_VECTOR
    int rows, columns;   // without the padding
    size_t padded_rows;
    size_t pitch;      // floats from one row to the next
    int is_transposed; // a layer's weights as [inputs][outputs]
} pf_tensor;

// Reserves room for a tensor of `padded_rows` by `pitch`, before pf_parameters_init.
static inline pf_tensor pf_add_matrix(pf_parameters *parameters, int rows, int columns,
                                      size_t padded_rows, size_t pitch) {
    const pf_tensor tensor = {
        .parameters = parameters,
        .offset = parameters->size,
        .size = padded_rows * pitch,
        .rows = rows,
        .columns = columns,
        .padded_rows = padded_rows,
        .pitch = pitch,
    };
    parameters->size += tensor.size;
    return tensor;
}

static inline pf_tensor pf_add_vector(pf_parameters *parameters, int length) {
    return pf_add_matrix(parameters, 1, length, 1, pf_round_up(length, PF_VECTOR));
}

static inline void pf_parameters_init(pf_parameters *parameters, int threads, pf_arena *arena) {
    parameters->weights = pf_take(arena, parameters->size, sizeof(float));
    parameters->gradients = pf_take(arena, threads, sizeof(float *));
    for (int thread = 0; thread < threads; thread++) {
        float *gradient = pf_take(arena, parameters->size, sizeof(float));
        if (arena->memory) parameters->gradients[thread] = gradient;
    }
}

// The columns that the kernels compute.
static inline size_t pf_width(const pf_tensor *tensor) {
    return pf_round_up(tensor->columns, PF_VECTOR);
}

static inline float *pf_weights(const pf_tensor *tensor) {
    return tensor->parameters->weights + tensor->offset;
}

static inline float *pf_gradient(const pf_tensor *tensor, int thread) {
    return tensor->parameters->gradients[thread] + tensor->offset;
}
