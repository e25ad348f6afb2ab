// The arithmetic of csrc/nn, compiled once for each instruction set. `count` is at most a tile.
#pragma once

#include "batch/isa.h"
#include "nn/distribution.h"
#include "nn/mlp.h"
#include "nn/normalizer.h"
#include "nn/optimizer.h"

struct pf_kernels {
    // From inputs[count][features] to outputs[count][features]. `sums` may be null.
    void (*normalize)(const pf_normalizer *normalizer, const float *inputs, int count,
                      float *outputs, const pf_feature_sums *sums);

    // Returns the thread's outputs. A vector past the end of inputs[count][..] must be readable.
    pf_column *(*forward)(const pf_mlp *mlp, int thread, const float *inputs, int count);
    // Zeroes the thread's gradient. It must come between a change of the weights and `backward`.
    void (*begin_backward)(const pf_mlp *mlp, int thread);
    // Adds to a gradient, once `forward`'s outputs have been replaced by their own. Each weight
    // gets one addition, so adding a spare later gives the same bits as adding here would have.
    // `count` is a multiple of PF_VECTOR. With PF_NO_GRADIENT, it only prepares `input_gradient`,
    // and the MLP must have no core.
    void (*backward)(const pf_mlp *mlp, int thread, int gradient, const float *inputs, int count);
    // After `backward`: fills a column for each input from `first` on.
    void (*input_gradient)(const pf_mlp *mlp, int thread, int count, int first, pf_column *out);

    // Turns the logits into log-probabilities. It must come before the next three.
    void (*prepare_distribution)(const pf_distribution *distribution);
    void (*sample)(const pf_distribution *distribution, const pf_noise *noise, pf_column *actions);
    void (*log_prob)(const pf_distribution *distribution, const pf_column *actions,
                     float *log_prob);
    // Given a loss's gradients for each sample's log-probability and negative entropy, this
    // replaces the outputs by their gradient, adds to grad_log_std[continuous], and fills
    // `entropy`.
    void (*distribution_backward)(const pf_distribution *distribution, const pf_column *actions,
                                  const float *grad_log_prob, const float *grad_neg_entropy,
                                  float *entropy, float *grad_log_std);

    // Adds up the threads' gradients in a span, in order, and returns the sum's squared norm.
    double (*sum_gradients)(const pf_optimizer *optimizer, pf_span span, float scale);
    // Skips the tensors that use Muon.
    void (*adam)(const pf_optimizer *optimizer, const pf_step *step, pf_span span);
    void (*muon)(const pf_optimizer *optimizer, const pf_step *step, const pf_slot *slot);
    // Moves `count` weights a share of the way to others. A share of 1 copies them.
    void (*blend)(float *weights, const float *others, size_t count, float share);
};

extern const pf_kernels PF_EVERY_ISA(pf_kernels);

static inline const pf_kernels *pf_kernels_for(int isa) { return PF_FOR_ISA(pf_kernels, isa); }
