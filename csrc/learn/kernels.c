#include "learn/kernels.h"

#include <float.h>
#include <string.h>

#include "learn/loss.h"
#include "learn/network.h"
#include "learn/optimizer.h"

static int normalize(const pf_learner *learner, float *obs, int count, pf_region *region) {
    const float *restrict mean = learner->obs_mean, *restrict scale = learner->obs_scale;
    const float clip = learner->obs_clip;
    const size_t period = (size_t)learner->repeats * learner->config.features;
    const size_t size = (size_t)count * learner->config.features;
    int bad = 0;
    if (!learner->normalizes) {
        for (size_t i = 0; i < size; i++) bad |= !(pf_abs(obs[i]) <= FLT_MAX);
        return !bad;
    }
    for (size_t start = 0; start < size; start += period) {
        float *restrict x = obs + start;
        size_t length = size - start < period ? size - start : period;
        if (region) {
            double *restrict sum = region->obs_sum, *restrict squares = region->obs_squares;
            for (size_t i = 0; i < length; i++) {
                double difference = x[i] - mean[i];
                sum[i] += difference;
                squares[i] += difference * difference;
            }
        }
        for (size_t i = 0; i < length; i++) {
            bad |= !(pf_abs(x[i]) <= FLT_MAX);
            x[i] = pf_clamp((x[i] - mean[i]) * scale[i], -clip, clip);
        }
    }
    return !bad;
}

static void act(const pf_learner *learner, pf_scratch *scratch, int32_t first, int count) {
    const pf_config *config = &learner->config;
    const pf_samples *samples = &learner->samples;
    const size_t capacity = learner->capacity;
    for (int tower = 0; tower < learner->towers; tower++)
        forward(learner, scratch, tower, samples->obs + (size_t)first * config->features, count);

    // Whole tiles are copied: a region has that much room past its last sample.
    for (int k = 0; config->has_action_masks && k < learner->logits; k++)
        memcpy(scratch->legal[k], samples->legal + k * capacity + first, PF_TILE);
    TILE_ARRAY log_prob[PF_TILE];
    prepare_distribution(learner, scratch);
    draw_actions(learner, scratch, first);
    score_actions(learner, scratch, log_prob);
    memcpy(samples->log_prob + first, log_prob, sizeof log_prob);
    memcpy(samples->value + first, scratch->outputs[learner->outputs - 1], sizeof log_prob);
    for (int part = 0; part < config->discrete + config->continuous; part++)
        memcpy(samples->actions + part * capacity + first, scratch->actions[part], sizeof log_prob);
}

static void value(const pf_learner *learner, pf_scratch *scratch, int count) {
    forward(learner, scratch, learner->towers - 1, scratch->obs, count);
}

// Copies a group of samples to the tile, from position `at` on.
ENV_FN void gather(const pf_learner *learner, pf_scratch *scratch, Recorded *old, size_t first,
                   int at) {
    const pf_config *config = &learner->config;
    const pf_samples *samples = &learner->samples;
    const size_t capacity = learner->capacity, features = config->features, bytes = 4 * PF_GROUP;
    memcpy(scratch->obs + at * features, samples->obs + first * features, bytes * features);
    memcpy(old->next + at, samples->next + first, bytes);
    memcpy(old->log_prob + at, samples->log_prob + first, bytes);
    memcpy(old->advantage + at, samples->advantage + first, bytes);
    memcpy(old->target + at, samples->target + first, bytes);
    for (int part = 0; part < config->discrete + config->continuous; part++)
        memcpy(scratch->actions[part] + at, samples->actions + part * capacity + first, bytes);
    for (int k = 0; config->has_action_masks && k < learner->logits; k++)
        memcpy(scratch->legal[k] + at, samples->legal + k * capacity + first, PF_GROUP);
}

// Groups are scattered, and half of them may be in another core's cache.
ENV_FN void prefetch(const pf_learner *learner, size_t first) {
    const pf_samples *samples = &learner->samples;
    for (int line = 0; line < learner->config.features && line < 8; line++)
        __builtin_prefetch(samples->obs + first * learner->config.features + line * PF_GROUP);
    __builtin_prefetch(samples->next + first);
    __builtin_prefetch(samples->log_prob + first);
    __builtin_prefetch(samples->advantage + first);
    __builtin_prefetch(samples->target + first);
    __builtin_prefetch(samples->actions + first);
}

static void differentiate(const pf_learner *learner, pf_scratch *scratch, const pf_hyper *hyper,
                          const int32_t *groups, int count) {
    memset(scratch->gradient, 0, learner->num_weights * sizeof(float));
    transpose_weights(learner, scratch);
    Recorded old = {0};
    for (int group = 0; group < count;) {
        int filled = 0;
        for (; filled < PF_TILE && group < count; filled += PF_GROUP, group++) {
            gather(learner, scratch, &old, groups[group], filled);
            int ahead = group + PF_TILE / PF_GROUP;
            if (ahead < count) prefetch(learner, groups[ahead]);
        }
        for (int i = filled; i < PF_TILE; i++) old.next[i] = PF_DROPPED;
        for (int tower = 0; tower < learner->towers; tower++)
            forward(learner, scratch, tower, scratch->obs, filled);
        differentiate_loss(learner, scratch, hyper, &old);
        for (int tower = 0; tower < learner->towers; tower++)
            backward(learner, scratch, tower, filled);
    }
}

static double sum_gradients(const pf_learner *learner, size_t first, size_t last, float scale) {
    vec squares = {0};
    for (size_t i = first; i < last; i += LANES) {
        vec sum = {0};
        for (int thread = 0; thread < learner->config.threads; thread++)
            sum += AT(learner->scratch[thread].gradient + i);
        AT(learner->gradient + i) = sum *= scale;
        squares += sum * sum;
    }
    return total((const float *)&squares, LANES);
}

const pf_kernels PF_THIS_ISA(pf_kernel_table) = {
    normalize, act, value, differentiate, sum_gradients, adam, muon,
};
