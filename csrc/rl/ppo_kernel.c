// PPO's clipped loss and its gradient, compiled once for each instruction set.
#include <string.h>

#include "nn/kernels/functions.h"
#include "nn/kernels/vector.h"
#include "rl/ppo.h"

#define MAX_LOG_RATIO 20.0f // keeps one wild sample's gradient finite

// What the rollout recorded for a tile's samples.
typedef struct {
    _Alignas(64) int32_t next[PF_TILE];
    pf_column log_prob, advantage, target;
} Recorded;

// Replaces the prediction by the gradient of the loss, summed over the samples that count:
//   max(-A r, -A clip(r)) + vf_coef (value - target)^2 / 2 - ent_coef entropy
static pf_ppo_losses differentiate_loss(const pf_ppo *ppo, int thread, int gradient,
                                        const pf_ppo_settings *settings,
                                        const pf_prediction *prediction,
                                        const Recorded *restrict old) {
    const pf_actor_critic *policy = ppo->buffer->policy;
    pf_ppo_scratch *scratch = &ppo->scratch[thread];
    const float clip = settings->clip_coef;
    const float ent_coef = settings->ent_coef, vf_coef = settings->vf_coef;
    const float mean = ppo->buffer->advantage_mean, scale = ppo->buffer->advantage_scale;
    TILE_ARRAY log_prob[PF_TILE], entropy[PF_TILE], counts[PF_TILE];
    TILE_ARRAY grad_log_prob[PF_TILE], grad_neg_entropy[PF_TILE];
    TILE_ARRAY policy_loss[PF_TILE], value_loss[PF_TILE], kl[PF_TILE], clipped[PF_TILE];
    float *restrict value = prediction->values;

    policy->kernels->log_prob(&prediction->distribution, scratch->actions, log_prob);
    EACH_SAMPLE {
        bool live = old->next[i] >= PF_NEXT_ENDED;
        float log_ratio = pf_min(log_prob[i] - old->log_prob[i], MAX_LOG_RATIO);
        float advantage = (old->advantage[i] - mean) * scale, error = value[i] - old->target[i];
        log_ratio = live ? log_ratio : 0.0f;
        advantage = live ? advantage : 0.0f;
        error = live ? error : 0.0f;

        float ratio = pf_exp(log_ratio);
        float unclipped_loss = -advantage * ratio;
        float clipped_loss = -advantage * pf_clamp(ratio, 1.0f - clip, 1.0f + clip);
        counts[i] = live ? 1.0f : 0.0f;
        grad_log_prob[i] = unclipped_loss >= clipped_loss ? unclipped_loss : 0.0f;
        grad_neg_entropy[i] = ent_coef * counts[i];
        value[i] = vf_coef * error;
        policy_loss[i] = pf_max(unclipped_loss, clipped_loss);
        value_loss[i] = 0.5f * error * error;
        kl[i] = (ratio - 1.0f) - log_ratio;
        clipped[i] = pf_abs(ratio - 1.0f) > clip ? 1.0f : 0.0f;
    }
    policy->kernels->distribution_backward(&prediction->distribution, scratch->actions,
                                           grad_log_prob, grad_neg_entropy, entropy,
                                           pf_gradient(&policy->log_std, gradient));
    EACH_SAMPLE entropy[i] = counts[i] != 0.0f ? entropy[i] : 0.0f;

    return (pf_ppo_losses){
        .policy = total(policy_loss, PF_TILE),
        .value = total(value_loss, PF_TILE),
        .entropy = total(entropy, PF_TILE),
        .kl = total(kl, PF_TILE),
        .clipped = total(clipped, PF_TILE),
        .samples = total(counts, PF_TILE),
    };
}

// Copies neighbouring samples to the tile, from position `at` on.
ENV_FN void gather(const pf_rollout_buffer *buffer, const pf_ppo_scratch *scratch, Recorded *old,
                   size_t first, int at, int count) {
    const pf_samples *samples = &buffer->samples;
    const size_t capacity = buffer->capacity, features = buffer->spec.features;
    const size_t bytes = count * sizeof(float);
    memcpy(scratch->obs + at * features, samples->obs + first * features, bytes * features);
    memcpy(old->next + at, samples->next + first, bytes);
    memcpy(old->log_prob + at, samples->log_prob + first, bytes);
    memcpy(old->advantage + at, samples->advantage + first, bytes);
    memcpy(old->target + at, samples->target + first, bytes);
    for (int part = 0; part < pf_action_columns(&buffer->spec); part++)
        memcpy(scratch->actions[part] + at, samples->actions + part * capacity + first, bytes);
    for (int k = 0; k < pf_mask_columns(&buffer->spec); k++)
        memcpy(scratch->legal[k] + at, samples->legal + k * capacity + first, count);
}

// Groups are scattered, and half of them may be in another core's cache.
ENV_FN void prefetch(const pf_rollout_buffer *buffer, size_t first) {
    const pf_samples *samples = &buffer->samples;
    const int features = buffer->spec.features;
    for (int line = 0; line < features && line < 8; line++)
        __builtin_prefetch(samples->obs + first * features + line * PF_GROUP);
    __builtin_prefetch(samples->next + first);
    __builtin_prefetch(samples->log_prob + first);
    __builtin_prefetch(samples->advantage + first);
    __builtin_prefetch(samples->target + first);
    __builtin_prefetch(samples->actions + first);
}

// Forward, loss and backward on a gathered tile, of which the first `filled` places are in use.
static pf_ppo_losses differentiate_tile(const pf_ppo *ppo, int thread, int gradient,
                                        const pf_ppo_settings *settings, Recorded *old,
                                        int filled) {
    const pf_actor_critic *policy = ppo->buffer->policy;
    const pf_ppo_scratch *scratch = &ppo->scratch[thread];
    const int count = (int)pf_round_up(filled, PF_VECTOR);
    for (int i = filled; i < PF_TILE; i++) {
        old->next[i] = PF_NEXT_DROPPED;
        old->log_prob[i] = old->advantage[i] = old->target[i] = 0.0f;
    }
    const pf_prediction prediction =
        pf_actor_critic_forward(policy, thread, scratch->obs, scratch->legal, count);
    const pf_ppo_losses losses =
        differentiate_loss(ppo, thread, gradient, settings, &prediction, old);
    pf_actor_critic_backward(policy, thread, gradient, scratch->obs, count);
    return losses;
}

// Gathers one of a bundle's tiles, and returns how many samples it has.
static int gather_sequences(const pf_ppo *ppo, int thread, Recorded *old, int32_t bundle,
                            int tile) {
    const pf_rollout_buffer *buffer = ppo->buffer;
    const pf_ppo_scratch *scratch = &ppo->scratch[thread];
    const size_t size = buffer->policy->state_size;
    const int32_t first = buffer->sequences.bundles[bundle] + tile * PF_TILE;
    const int32_t left = buffer->sequences.bundles[bundle + 1] - first;
    const int count = left < PF_TILE ? left : PF_TILE;
    for (int i = 0; i < count; i++) {
        const int32_t listed = buffer->sequences.order[first + i];
        const size_t sample = listed < 0 ? ~listed : listed;
        const float *state = listed < 0 ? buffer->samples.states + sample * size
                             : i == 0   ? scratch->states + (tile - 1) * size
                                        : NULL;
        gather(buffer, scratch, old, sample, i, 1);
        pf_actor_critic_start_from(buffer->policy, thread, i, state);
    }
    for (int i = count; i % PF_VECTOR; i++) // padding, whose gradient is 0
        pf_actor_critic_start_from(buffer->policy, thread, i, NULL);
    return count;
}

// A sequence of several tiles is first run forward, to find the state that each starts from.
static pf_ppo_losses differentiate_bundle(const pf_ppo *ppo, int thread, int gradient,
                                          const pf_ppo_settings *settings, int32_t bundle) {
    const pf_actor_critic *policy = ppo->buffer->policy;
    const pf_ppo_scratch *scratch = &ppo->scratch[thread];
    const int32_t *ends = ppo->buffer->sequences.bundles + bundle;
    const int last = (ends[1] - ends[0] - 1) / PF_TILE;
    Recorded old;
    for (int tile = 0; tile < last; tile++) {
        gather_sequences(ppo, thread, &old, bundle, tile);
        pf_actor_critic_forward(policy, thread, scratch->obs, scratch->legal, PF_TILE);
        pf_actor_critic_state_after(policy, thread, PF_TILE - 1,
                                    scratch->states + (size_t)tile * policy->state_size);
    }
    pf_ppo_losses losses = {0};
    pf_actor_critic_clear_carry(policy, thread);
    for (int tile = last; tile >= 0; tile--) {
        const int filled = gather_sequences(ppo, thread, &old, bundle, tile);
        pf_add_ppo_losses(&losses,
                          differentiate_tile(ppo, thread, gradient, settings, &old, filled));
    }
    return losses;
}

pf_ppo_losses PF_THIS_ISA(pf_ppo_differentiate)(const pf_ppo *ppo, int thread, int gradient,
                                                const pf_ppo_settings *settings,
                                                pf_minibatch rest) {
    if (ppo->buffer->policy->state_size)
        return differentiate_bundle(ppo, thread, gradient, settings, rest.groups[0]);
    Recorded old;
    int filled = 0;
    for (int64_t group = 0; filled < PF_TILE && group < rest.count; filled += PF_GROUP, group++) {
        gather(ppo->buffer, &ppo->scratch[thread], &old, rest.groups[group], filled, PF_GROUP);
        const int64_t ahead = group + PF_TILE / PF_GROUP;
        if (ahead < rest.count) prefetch(ppo->buffer, rest.groups[ahead]);
    }
    return differentiate_tile(ppo, thread, gradient, settings, &old, filled);
}
