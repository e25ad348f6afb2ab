// The learner's arithmetic, compiled once for each instruction set.
#pragma once

#include "batch/isa.h"
#include "env/random.h"
#include "learn/learner.h"

typedef struct {
    const pf_hyper *hyper;
    float scale;                    // clips the gradient
    float correction1, correction2; // of the moments' bias
} pf_step;

struct pf_kernels {
    // Normalises `count` rows in place and returns whether all were finite. Unless `region` is
    // null, they enter its statistics.
    int (*normalize)(const pf_learner *learner, float *obs, int count, pf_region *region);
    // Draws actions for samples `first` to `first + count - 1`, at most a tile, whose observations
    // and legal moves are stored; stores their actions, log-probabilities and values.
    void (*act)(const pf_learner *learner, pf_scratch *scratch, int32_t first, int count);
    // The values of scratch->obs, in the last row of scratch->outputs.
    void (*value)(const pf_learner *learner, pf_scratch *scratch, int count);
    // Sets scratch->gradient to the loss's gradient, summed over some groups of samples.
    void (*differentiate)(const pf_learner *learner, pf_scratch *scratch, const pf_hyper *hyper,
                          const int32_t *groups, int count);
    // Adds up the threads' gradients for some weights, in order, and returns their squared norm.
    double (*sum_gradients)(const pf_learner *learner, size_t first, size_t last, float scale);
    void (*adam)(const pf_learner *learner, const pf_step *step, size_t first, size_t last);
    // Muon's step for a layer's matrix, and Adam's for its bias.
    void (*muon)(const pf_learner *learner, pf_scratch *scratch, const pf_step *step, int tower,
                 int layer);
};

extern const pf_kernels PF_EVERY_ISA(pf_kernel_table);

// A stream for one purpose in the current rollout: an action's column, or -1 - epoch to shuffle.
static inline Rng pf_rollout_rng(const pf_learner *learner, int64_t purpose) {
    Rng key = pf_seeded_rng(learner->config.seed + 0xd1b54a32d192ed03ull * learner->rollouts);
    return pf_seeded_rng(((uint64_t)key.key1 << 32 | key.key0) + (uint64_t)purpose);
}
