// The arithmetic of nn/distribution.h. Loops run over the whole tile, and vectorise.
#pragma once

#include "nn/distribution.h"
#include "nn/kernels/functions.h"
#include "nn/kernels/vector.h"

#define ILLEGAL_LOGIT -1e30f // finite, so that a part with no legal choice is uniform

// Turns `count` rows of logits into log-probabilities, in place, and fills `probs`.
ENV_FN void softmax(pf_column *restrict logits, pf_column *restrict probs, int count) {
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
ENV_FN void mask_outputs(const pf_distribution *dist, float value) {
    if (!dist->legal) return;
    for (int k = 0; k < dist->parts.logits; k++) {
        float *restrict row = dist->outputs[k];
        const uint8_t *restrict legal = dist->legal[k];
        EACH_SAMPLE row[i] = legal[i] ? row[i] : value;
    }
}

static void prepare_distribution(const pf_distribution *dist) {
    const pf_action_parts *parts = &dist->parts;
    mask_outputs(dist, ILLEGAL_LOGIT);
    for (int part = 0, first = 0; part < parts->discrete; first += parts->choices[part++])
        softmax(dist->outputs + first, dist->probs + first, parts->choices[part]);
}

static void sample_actions(const pf_distribution *dist, const pf_noise *noise, pf_column *actions) {
    const pf_action_parts *parts = &dist->parts;
    for (int part = 0, first = 0; part < parts->discrete; first += parts->choices[part++]) {
        const Rng stream = pf_stream(noise->key, part);
        TILE_ARRAY left[PF_TILE];
        float *restrict action = actions[part];
        EACH_SAMPLE {
            Rng rng = rng_at(stream, noise->counters[i]);
            left[i] = pf_uniform(&rng, 0.0f, 1.0f);
            action[i] = 0.0f;
        }
        // The last possible choice that starts at or below the sample: never an illegal one, even
        // if the probabilities sum to a little under 1.
        for (int k = 0; k < parts->choices[part]; k++) {
            const float *restrict prob = dist->probs[first + k];
            EACH_SAMPLE {
                action[i] = ((left[i] >= 0.0f) & (prob[i] > 0.0f)) ? (float)k : action[i];
                left[i] -= prob[i];
            }
        }
    }
    for (int part = 0; part < parts->continuous; part++) {
        const Rng stream = pf_stream(noise->key, parts->discrete + part);
        const float std = pf_exp(dist->log_std[part]);
        const float *restrict mean = dist->outputs[dist->parts.logits + part];
        float *restrict action = actions[parts->discrete + part];
        EACH_SAMPLE action[i] = mean[i] + pf_gaussian(stream, noise->counters[i], std);
    }
}

static void action_log_prob(const pf_distribution *dist, const pf_column *actions,
                            float *restrict log_prob) {
    const pf_action_parts *parts = &dist->parts;
    EACH_SAMPLE log_prob[i] = 0.0f;
    for (int part = 0, first = 0; part < parts->discrete; first += parts->choices[part++]) {
        const float *action = actions[part];
        for (int k = 0; k < parts->choices[part]; k++) {
            const float *row = dist->outputs[first + k];
            EACH_SAMPLE {
                float candidate = row[i];
                log_prob[i] += action[i] == (float)k ? candidate : 0.0f;
            }
        }
    }
    for (int part = 0; part < parts->continuous; part++) {
        const float log_std = dist->log_std[part], per_std = pf_exp(-log_std);
        const float *mean = dist->outputs[dist->parts.logits + part];
        const float *action = actions[parts->discrete + part];
        EACH_SAMPLE {
            float z = (action[i] - mean[i]) * per_std;
            log_prob[i] -= 0.5f * z * z + (log_std + HALF_LOG_TWO_PI);
        }
    }
}

static void distribution_backward(const pf_distribution *dist, const pf_column *actions,
                                  const float *restrict grad_log_prob,
                                  const float *restrict grad_neg_entropy, float *restrict entropy,
                                  float *grad_log_std) {
    const pf_action_parts *parts = &dist->parts;
    EACH_SAMPLE entropy[i] = 0.0f;
    for (int part = 0, first = 0; part < parts->discrete; first += parts->choices[part++]) {
        pf_column *restrict log_probs = dist->outputs + first;
        pf_column *restrict probs = dist->probs + first;
        const float *restrict action = actions[part];
        TILE_ARRAY own[PF_TILE];
        EACH_SAMPLE own[i] = 0.0f;
        for (int k = 0; k < parts->choices[part]; k++)
            EACH_SAMPLE own[i] -= probs[k][i] * log_probs[k][i];
        for (int k = 0; k < parts->choices[part]; k++) {
            EACH_SAMPLE {
                float chosen = action[i] == (float)k ? 1.0f : 0.0f;
                log_probs[k][i] = grad_log_prob[i] * (chosen - probs[k][i]) +
                                  grad_neg_entropy[i] * probs[k][i] * (log_probs[k][i] + own[i]);
            }
        }
        EACH_SAMPLE entropy[i] += own[i];
    }
    mask_outputs(dist, 0.0f);

    for (int part = 0; part < parts->continuous; part++) {
        const float log_std = dist->log_std[part], per_std = pf_exp(-log_std);
        float *restrict mean = dist->outputs[dist->parts.logits + part];
        const float *restrict action = actions[parts->discrete + part];
        TILE_ARRAY grad_each[PF_TILE];
        EACH_SAMPLE {
            float z = (action[i] - mean[i]) * per_std;
            z = grad_log_prob[i] != 0.0f ? z : 0.0f; // a leftover lane may hold anything
            mean[i] = grad_log_prob[i] * z * per_std;
            grad_each[i] = grad_log_prob[i] * (z * z - 1.0f) - grad_neg_entropy[i];
            entropy[i] += log_std + (0.5f + HALF_LOG_TWO_PI);
        }
        grad_log_std[part] += total(grad_each, PF_TILE);
    }
}
