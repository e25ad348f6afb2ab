#include "nn/kernels.h"

#include "nn/kernels/distribution.h"
#include "nn/kernels/mlp.h"
#include "nn/kernels/normalizer.h"
#include "nn/kernels/optimizer.h"

const pf_kernels PF_THIS_ISA(pf_kernels) = {
    .normalize = normalize,
    .forward = forward,
    .begin_backward = begin_backward,
    .backward = backward,
    .input_gradient = input_gradient,
    .prepare_distribution = prepare_distribution,
    .sample = sample_actions,
    .log_prob = action_log_prob,
    .distribution_backward = distribution_backward,
    .sum_gradients = sum_gradients,
    .adam = adam,
    .muon = muon,
    .blend = blend,
};
