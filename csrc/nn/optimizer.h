// Adam and Muon, over a list of tensors. Muon steps along a matrix's momentum with its singular
// values brought near 1. Each thread takes a fixed share of the weights, and sums run in a fixed
// order, so a result depends on the thread count but not on timing.
#pragma once

#include "nn/tensor.h"
#include "os/pool.h"

typedef struct {
    float learning_rate, beta1, beta2, epsilon, max_grad_norm;
} pf_optimizer_settings;

// A tensor in an optimizer's list. The caller sets the first two fields.
typedef struct {
    pf_tensor tensor;
    int uses_muon;
    int thread;   // that takes its Muon step
    size_t start; // in the optimizer's arrays
} pf_slot;

typedef struct {
    _Alignas(PF_ALIGNMENT) double squared_norm; // of this thread's share of the gradient
    float *muon[4]; // two matrices of a tensor's size, and two squares of its shorter side
} pf_optimizer_scratch;

typedef struct pf_kernels pf_kernels;

typedef struct {
    const pf_kernels *kernels;
    pf_pool *pool;
    int threads, num_slots;
    pf_slot *slots;
    size_t size;                         // of the tensors, end to end
    float *gradient, *moment1, *moment2; // [size]; the gradient is the last step's, unclipped
    int64_t steps;
    int *spares_used; // [threads]: the caller sets how many to add to each gradient, the last first
    pf_optimizer_scratch *scratch; // [threads]
} pf_optimizer;

// Entries `first` to `last - 1` of an array.
typedef struct {
    size_t first, last;
} pf_span;

// What the kernels need for one step.
typedef struct {
    pf_optimizer_settings settings;
    float scale;                    // clips the gradient
    float correction1, correction2; // of the moments' bias
} pf_step;

// `slots` must outlive the optimizer. The pool and the tensors must be for `threads` threads.
void pf_optimizer_init(pf_optimizer *optimizer, pf_slot *slots, int num_slots, pf_pool *pool,
                       int threads, int isa, pf_arena *arena);

// Takes a step with the sum of the threads' gradients, times `scale` and then clipped. If that is
// not finite, it moves nothing and returns 0.
int pf_optimizer_step(pf_optimizer *optimizer, const pf_optimizer_settings *settings, float scale);
