// An epoch of minibatch updates. Every thread takes a fixed share of the samples and then of the
// weights, and sums run in a fixed order, so a result depends on the thread count but not on
// timing.
#include <math.h>

#include "learn/kernels.h"

typedef struct {
    pf_learner *learner;
    const pf_hyper *hyper;
    const int32_t *groups;
    int64_t num_groups;
    float per_sample;
    pf_step step;
} Minibatch;

static size_t weights_start(const pf_learner *learner, int thread) {
    return learner->num_weights / PF_GROUP * thread / learner->config.threads * PF_GROUP;
}

static void differentiate_share(void *context, int thread) {
    const Minibatch *minibatch = context;
    const pf_learner *learner = minibatch->learner;
    int64_t first = minibatch->num_groups * thread / learner->config.threads;
    int64_t last = minibatch->num_groups * (thread + 1) / learner->config.threads;
    learner->kernels->differentiate(learner, &learner->scratch[thread], minibatch->hyper,
                                    minibatch->groups + first, (int)(last - first));
}

static void sum_share(void *context, int thread) {
    const Minibatch *minibatch = context;
    const pf_learner *learner = minibatch->learner;
    learner->scratch[thread].squared_norm =
        learner->kernels->sum_gradients(learner, weights_start(learner, thread),
                                        weights_start(learner, thread + 1), minibatch->per_sample);
}

static void adam_share(void *context, int thread) {
    const Minibatch *minibatch = context;
    const pf_learner *learner = minibatch->learner;
    learner->kernels->adam(learner, &minibatch->step, weights_start(learner, thread),
                           weights_start(learner, thread + 1));
}

// The threads take whole layers in turn, and the last one takes the heads too.
static void muon_share(void *context, int thread) {
    const Minibatch *minibatch = context;
    const pf_learner *learner = minibatch->learner;
    const int towers = learner->towers, threads = learner->config.threads;
    for (int job = thread; job < towers * learner->config.layers; job += threads)
        learner->kernels->muon(learner, &learner->scratch[thread], &minibatch->step, job % towers,
                               job / towers);
    for (int tower = 0; thread == threads - 1 && tower < towers; tower++) {
        size_t end = tower + 1 < towers ? learner->tower[tower + 1].layer[0] : learner->num_weights;
        learner->kernels->adam(learner, &minibatch->step, learner->tower[tower].head, end);
    }
}

static double samples_seen(const pf_learner *learner) {
    double samples = 0;
    for (int thread = 0; thread < learner->config.threads; thread++)
        samples += learner->scratch[thread].losses.samples;
    return samples;
}

static int train_minibatch(Minibatch *minibatch) {
    pf_learner *learner = minibatch->learner;
    const pf_hyper *hyper = minibatch->hyper;
    double before = samples_seen(learner);
    pf_pool_run(learner->pool, differentiate_share, minibatch);
    double samples = samples_seen(learner) - before;
    if (samples == 0) return PF_OK;

    minibatch->per_sample = (float)(1 / samples);
    pf_pool_run(learner->pool, sum_share, minibatch);
    double squared_norm = 0;
    for (int thread = 0; thread < learner->config.threads; thread++)
        squared_norm += learner->scratch[thread].squared_norm;
    if (!isfinite(squared_norm)) return PF_DIVERGED;

    learner->adam_steps++;
    minibatch->step = (pf_step){
        .hyper = hyper,
        .scale = (float)fmin(1, hyper->max_grad_norm / (sqrt(squared_norm) + 1e-6)),
        .correction1 = (float)(1 - pow(hyper->beta1, (double)learner->adam_steps)),
        .correction2 = (float)(1 - pow(hyper->beta2, (double)learner->adam_steps)),
    };
    pf_pool_run(learner->pool, learner->config.use_muon ? muon_share : adam_share, minibatch);
    return PF_OK;
}

int pf_train_epoch(pf_learner *learner, const pf_hyper *hyper, int epoch) {
    int32_t *groups = learner->groups;
    const int64_t num_groups = learner->num_groups;
    Rng rng = pf_rollout_rng(learner, -1 - (int64_t)epoch);
    for (int i = (int)num_groups - 1; i > 0; i--) {
        int other = pf_below(&rng, i + 1);
        int32_t swapped = groups[i];
        groups[i] = groups[other];
        groups[other] = swapped;
    }

    // Equal minibatches, as near the size asked for as whole groups allow.
    int64_t size = hyper->minibatch_size > PF_GROUP ? hyper->minibatch_size : PF_GROUP;
    int64_t minibatches = (num_groups * PF_GROUP + size / 2) / size;
    minibatches += minibatches == 0;
    for (int64_t index = 0; index < minibatches; index++) {
        int64_t first = num_groups * index / minibatches,
                last = num_groups * (index + 1) / minibatches;
        Minibatch minibatch = {.learner = learner,
                               .hyper = hyper,
                               .groups = groups + first,
                               .num_groups = last - first};
        if (train_minibatch(&minibatch) != PF_OK) return PF_DIVERGED;
    }
    return PF_OK;
}
