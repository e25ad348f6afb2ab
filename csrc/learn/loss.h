// PPO's clipped loss over one tile.
#pragma once

#include "learn/distribution.h"

#define MAX_LOG_RATIO 20.0f // keeps one wild sample's gradient finite

// What the rollout recorded for a tile's samples.
typedef struct {
    _Alignas(64) int32_t next[PF_TILE];
    float log_prob[PF_TILE], advantage[PF_TILE], target[PF_TILE];
} Recorded;

// Replaces scratch->outputs by the gradient of the loss, summed over the samples that count:
//   max(-A r, -A clip(r)) + vf_coef (value - target)^2 / 2 - ent_coef entropy
static void differentiate_loss(const pf_learner *learner, pf_scratch *scratch,
                               const pf_hyper *hyper, const Recorded *restrict old) {
    const float clip = hyper->clip_coef, ent_coef = hyper->ent_coef, vf_coef = hyper->vf_coef;
    const float mean = learner->advantage_mean, scale = learner->advantage_scale;
    TILE_ARRAY log_prob[PF_TILE], pull[PF_TILE], push[PF_TILE], entropy[PF_TILE], counts[PF_TILE];
    TILE_ARRAY policy_loss[PF_TILE], value_loss[PF_TILE], kl[PF_TILE], clipped[PF_TILE];
    float *restrict value = scratch->outputs[learner->outputs - 1];

    prepare_distribution(learner, scratch);
    score_actions(learner, scratch, log_prob);
    EACH_SAMPLE {
        bool live = old->next[i] >= PF_ENDED;
        float log_ratio = pf_min(log_prob[i] - old->log_prob[i], MAX_LOG_RATIO);
        float advantage = (old->advantage[i] - mean) * scale, error = value[i] - old->target[i];
        log_ratio = live ? log_ratio : 0.0f;
        advantage = live ? advantage : 0.0f;
        error = live ? error : 0.0f;

        float ratio = pf_exp(log_ratio);
        float free = -advantage * ratio;
        float held = -advantage * pf_clamp(ratio, 1.0f - clip, 1.0f + clip);
        counts[i] = live ? 1.0f : 0.0f;
        pull[i] = free >= held ? free : 0.0f;
        push[i] = ent_coef * counts[i];
        value[i] = vf_coef * error;
        policy_loss[i] = pf_max(free, held);
        value_loss[i] = 0.5f * error * error;
        kl[i] = (ratio - 1.0f) - log_ratio;
        clipped[i] = pf_abs(ratio - 1.0f) > clip ? 1.0f : 0.0f;
    }
    differentiate_distribution(learner, scratch, pull, push, entropy);
    EACH_SAMPLE entropy[i] = counts[i] != 0.0f ? entropy[i] : 0.0f;

    pf_losses *losses = &scratch->losses;
    losses->policy += total(policy_loss, PF_TILE);
    losses->value += total(value_loss, PF_TILE);
    losses->entropy += total(entropy, PF_TILE);
    losses->kl += total(kl, PF_TILE);
    losses->clipped += total(clipped, PF_TILE);
    losses->samples += total(counts, PF_TILE);
}
