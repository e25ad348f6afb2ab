// The policy's distribution over one tile: a categorical for each discrete part of the action,
// and a Gaussian for each continuous one. Loops run over the whole tile, and vectorise; lanes
// past the tile's samples hold leftovers, which nothing reads.
#pragma once

#include "learn/functions.h"
#include "learn/kernels.h"
#include "learn/matrix.h"

#define EACH_SAMPLE _Pragma("GCC unroll 1") for (int i = 0; i < PF_TILE; i++)
#define TILE_ARRAY _Alignas(64) float
#define HALF_LOG_TWO_PI 0.91893853f
#define ILLEGAL_LOGIT -1e30f // finite, so that a part with no legal choice is uniform

// Turns `count` rows of logits into log-probabilities, in place, and fills `probs`.
ENV_FN void softmax(float (*restrict logits)[PF_TILE], float (*restrict probs)[PF_TILE],
                    int count) {
    TILE_ARRAY top[PF_TILE], sum[PF_TILE], log_sum[PF_TILE];
    EACH_SAMPLE top[i] = logits[0][i], sum[i] = 0.0f;
    for (int k = 1; k < count; k++) EACH_SAMPLE top[i] = pf_max(top[i], logits[k][i]);
    for (int k = 0; k < count; k++) {
        EACH_SAMPLE {
            logits[k][i] -= top[i];
            probs[k][i] = pf_exp(logits[k][i]);
            sum[i] += probs[k][i];
        }
    }
    EACH_SAMPLE log_sum[i] = pf_log(sum[i]), sum[i] = 1.0f / sum[i];
    for (int k = 0; k < count; k++) EACH_SAMPLE logits[k][i] -= log_sum[i], probs[k][i] *= sum[i];
}

// Sets the outputs of illegal choices to `value`.
ENV_FN void mask_outputs(const pf_learner *learner, pf_scratch *scratch, float value) {
    if (!learner->config.has_action_masks) return;
    for (int k = 0; k < learner->logits; k++) {
        float *restrict row = scratch->outputs[k];
        const uint8_t *restrict legal = scratch->legal[k];
        EACH_SAMPLE row[i] = legal[i] ? row[i] : value;
    }
}

// Makes the distribution from scratch->outputs.
static void prepare_distribution(const pf_learner *learner, pf_scratch *scratch) {
    const pf_config *config = &learner->config;
    mask_outputs(learner, scratch, ILLEGAL_LOGIT);
    for (int part = 0, first = 0; part < config->discrete; first += config->choices[part++])
        softmax(scratch->outputs + first, scratch->probs + first, config->choices[part]);
}

ENV_FN Rng rng_at(Rng stream, uint32_t counter) {
    stream.counter = counter;
    return stream;
}

// Fills scratch->actions. A sample's draws depend on its index, `first + i`.
static void draw_actions(const pf_learner *learner, pf_scratch *scratch, uint32_t first_sample) {
    const pf_config *config = &learner->config;
    for (int part = 0, first = 0; part < config->discrete; first += config->choices[part++]) {
        const Rng stream = pf_rollout_rng(learner, part);
        TILE_ARRAY left[PF_TILE];
        float *restrict action = scratch->actions[part];
        EACH_SAMPLE {
            Rng rng = rng_at(stream, first_sample + i);
            left[i] = pf_uniform(&rng, 0.0f, 1.0f);
            action[i] = 0.0f;
        }
        // The last possible choice that starts at or below the draw: never an illegal one, even
        // if the probabilities sum to a little under 1.
        for (int k = 0; k < config->choices[part]; k++) {
            const float *restrict prob = scratch->probs[first + k];
            EACH_SAMPLE {
                action[i] = ((left[i] >= 0.0f) & (prob[i] > 0.0f)) ? (float)k : action[i];
                left[i] -= prob[i];
            }
        }
    }
    for (int part = 0; part < config->continuous; part++) {
        const Rng stream = pf_rollout_rng(learner, config->discrete + part);
        const float std = pf_exp(learner->weights[learner->log_std + part]);
        const float *restrict mean = scratch->outputs[learner->logits + part];
        float *restrict action = scratch->actions[config->discrete + part];
        EACH_SAMPLE { // Box and Muller's transform
            Rng rng = rng_at(stream, 2 * (first_sample + i));
            float length = pf_sqrt(pf_abs(2.0f * pf_log(1.0f - pf_uniform(&rng, 0.0f, 1.0f))));
            action[i] = mean[i] + std * length * pf_cos(pf_uniform(&rng, -PF_PI, PF_PI));
        }
    }
}

// The log-probabilities of scratch->actions.
static void score_actions(const pf_learner *learner, const pf_scratch *scratch,
                          float *restrict log_prob) {
    const pf_config *config = &learner->config;
    EACH_SAMPLE log_prob[i] = 0.0f;
    for (int part = 0, first = 0; part < config->discrete; first += config->choices[part++]) {
        const float *action = scratch->actions[part];
        for (int k = 0; k < config->choices[part]; k++) {
            const float *row = scratch->outputs[first + k];
            EACH_SAMPLE {
                float candidate = row[i];
                log_prob[i] += action[i] == (float)k ? candidate : 0.0f;
            }
        }
    }
    for (int part = 0; part < config->continuous; part++) {
        const float log_std = learner->weights[learner->log_std + part], per_std = pf_exp(-log_std);
        const float *mean = scratch->outputs[learner->logits + part];
        const float *action = scratch->actions[config->discrete + part];
        EACH_SAMPLE {
            float z = (action[i] - mean[i]) * per_std;
            log_prob[i] -= 0.5f * z * z + (log_std + HALF_LOG_TWO_PI);
        }
    }
}

// Replaces the logits and means in scratch->outputs by the gradient of
// `pull * log_prob - push * entropy`, adds log_std's to scratch->gradient, and fills `entropy`.
static void differentiate_distribution(const pf_learner *learner, pf_scratch *scratch,
                                       const float *restrict pull, const float *restrict push,
                                       float *restrict entropy) {
    const pf_config *config = &learner->config;
    EACH_SAMPLE entropy[i] = 0.0f;
    for (int part = 0, first = 0; part < config->discrete; first += config->choices[part++]) {
        float (*restrict log_probs)[PF_TILE] = scratch->outputs + first;
        float (*restrict probs)[PF_TILE] = scratch->probs + first;
        const float *restrict action = scratch->actions[part];
        TILE_ARRAY own[PF_TILE];
        EACH_SAMPLE own[i] = 0.0f;
        for (int k = 0; k < config->choices[part]; k++)
            EACH_SAMPLE own[i] -= probs[k][i] * log_probs[k][i];
        for (int k = 0; k < config->choices[part]; k++) {
            EACH_SAMPLE {
                float chosen = action[i] == (float)k ? 1.0f : 0.0f;
                log_probs[k][i] = pull[i] * (chosen - probs[k][i]) +
                                  push[i] * probs[k][i] * (log_probs[k][i] + own[i]);
            }
        }
        EACH_SAMPLE entropy[i] += own[i];
    }
    mask_outputs(learner, scratch, 0.0f);

    for (int part = 0; part < config->continuous; part++) {
        const float log_std = learner->weights[learner->log_std + part], per_std = pf_exp(-log_std);
        float *restrict mean = scratch->outputs[learner->logits + part];
        const float *restrict action = scratch->actions[config->discrete + part];
        TILE_ARRAY log_std_slope[PF_TILE];
        EACH_SAMPLE {
            float z = (action[i] - mean[i]) * per_std;
            z = pull[i] != 0.0f ? z : 0.0f; // a leftover lane may hold anything
            mean[i] = pull[i] * z * per_std;
            log_std_slope[i] = pull[i] * (z * z - 1.0f) - push[i];
            entropy[i] += log_std + (0.5f + HALF_LOG_TWO_PI);
        }
        scratch->gradient[learner->log_std + part] += total(log_std_slope, PF_TILE);
    }
}
