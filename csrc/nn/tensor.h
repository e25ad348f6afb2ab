// Tensors of weights, and the flat arrays that hold them.
#pragma once

#include <string.h>

#include "nn/arena.h"

enum { PF_MOST_SPARES = 32, PF_SPARE_FLOATS = 1 << 22 }; // for each thread

// Each thread sums a gradient of its own, in the layout of the weights. It also has some spares.
// One of those takes a single tile of its share, if another thread gets to that tile first.
typedef struct {
    float *weights;    // [size]
    float **gradients; // [1 + spares][threads][size]
    size_t size;
    int spares;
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
    const size_t fitting = threads > 1 ? PF_SPARE_FLOATS / (parameters->size + 1) : 0;
    parameters->spares = fitting < PF_MOST_SPARES ? (int)fitting : PF_MOST_SPARES;
    const int count = (1 + parameters->spares) * threads;
    parameters->gradients = pf_take(arena, count, sizeof(float *));
    for (int index = 0; index < count; index++) {
        float *gradient = pf_take(arena, parameters->size, sizeof(float));
        if (arena->memory) parameters->gradients[index] = gradient;
    }
}

// The index among the gradients of a thread's spare. They count from 0.
static inline int pf_spare(int thread, int spare, int threads) {
    return (1 + spare) * threads + thread;
}

static inline void pf_clear_gradient(const pf_parameters *parameters, int gradient) {
    memset(parameters->gradients[gradient], 0, parameters->size * sizeof(float));
}

// The columns that the kernels compute.
static inline size_t pf_width(const pf_tensor *tensor) {
    return pf_round_up(tensor->columns, PF_VECTOR);
}

static inline float *pf_weights(const pf_tensor *tensor) {
    return tensor->parameters->weights + tensor->offset;
}

static inline float *pf_gradient(const pf_tensor *tensor, int gradient) {
    return tensor->parameters->gradients[gradient] + tensor->offset;
}
