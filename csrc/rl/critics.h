// What the kernels of TD3 and SAC share. A critic reads an observation and then an action.
#pragma once

#include <string.h>

#include "nn/kernels/functions.h"
#include "nn/kernels/vector.h"
#include "rl/off_policy.h"

static void draw_noise(uint64_t key, uint32_t first, int columns, pf_column *noise) {
    for (int k = 0; k < columns; k++) {
        const Rng stream = pf_stream(key, k);
        float *restrict column = noise[k];
        EACH_SAMPLE column[i] = pf_gaussian(stream, first + i, 1.0f);
    }
}

ENV_FN void uniform_actions(const pf_noise *noise, int columns, pf_column *actions) {
    for (int k = 0; k < columns; k++) {
        const Rng stream = pf_stream(noise->key, k);
        float *restrict action = actions[k];
        EACH_SAMPLE {
            Rng rng = rng_at(stream, 2 * noise->counters[i]);
            action[i] = pf_uniform(&rng, -1.0f, 1.0f);
        }
    }
}

ENV_FN int action_columns(const pf_off_policy *agent) {
    return agent->replay->spec.parts.continuous;
}

// Fills the thread's `critic_inputs`.
static const float *joined(const pf_off_policy *agent, int thread, const pf_replay_tile *tile,
                           const float *obs, const pf_column *actions) {
    const size_t features = agent->normalizer.features, columns = action_columns(agent);
    float *inputs = agent->scratch[thread].critic_inputs;
    for (int i = 0; i < tile->count; i++) {
        float *row = inputs + i * (features + columns);
        memcpy(row, obs + i * features, features * sizeof(float));
        for (size_t k = 0; k < columns; k++) row[features + k] = actions[k][i];
    }
    return inputs;
}

// Half the squared error of each critic, against r + discount * (min Q_target(s', a') + bonus).
static void fit_critics(const pf_off_policy *agent, int thread, const pf_replay_tile *tile,
                        const pf_column *next_actions, const float *restrict bonus) {
    const pf_kernels *kernels = agent->kernels;
    const pf_off_policy_networks *networks = &agent->networks;
    pf_off_policy_losses *losses = &agent->scratch[thread].losses;
    const int count = tile->count;
    TILE_ARRAY target[PF_TILE], value[PF_TILE], loss[PF_TILE];

    const float *inputs = joined(agent, thread, tile, tile->next_obs, next_actions);
    for (int k = 0; k < networks->num_critics; k++) {
        const float *q = kernels->forward(networks->target_critics[k], thread, inputs, count)[0];
        EACH_SAMPLE target[i] = k == 0 ? q[i] : pf_min(target[i], q[i]);
    }
    EACH_SAMPLE target[i] = tile->rewards[i] + tile->discounts[i] * (target[i] + bonus[i]);

    inputs = joined(agent, thread, tile, tile->obs, tile->actions);
    for (int k = 0; k < networks->num_critics; k++) {
        float *restrict q = kernels->forward(networks->critics[k], thread, inputs, tile->padded)[0];
        EACH_SAMPLE {
            float error = q[i] - target[i];
            value[i] = i < count ? q[i] : 0.0f;
            q[i] = i < count ? error : 0.0f;
            loss[i] = 0.5f * q[i] * q[i];
        }
        kernels->backward(networks->critics[k], thread, thread, inputs, tile->padded);
        losses->q_loss += total(loss, PF_TILE);
        losses->q_value += total(value, PF_TILE);
        losses->q_samples += count;
    }
}

// For the loss -min Q(s, a) over the first `judges` critics: fills `loss`, which is 0 past the
// tile's samples, and the thread's `grad_actions`.
static void judge_actions(const pf_off_policy *agent, int thread, const pf_replay_tile *tile,
                          const pf_column *actions, int judges, float *restrict loss) {
    const pf_kernels *kernels = agent->kernels;
    const pf_off_policy_scratch *scratch = &agent->scratch[thread];
    const pf_mlp *const *critics = agent->networks.critics;
    const float *inputs = joined(agent, thread, tile, tile->obs, actions);
    float *first = kernels->forward(critics[0], thread, inputs, tile->padded)[0];
    float *last =
        judges > 1 ? kernels->forward(critics[1], thread, inputs, tile->padded)[0] : first;
    const int count = tile->count;
    EACH_SAMPLE {
        const bool first_is_less = first[i] <= last[i];
        const float slope = i < count ? -1.0f : 0.0f, least = pf_min(first[i], last[i]);
        loss[i] = i < count ? -least : 0.0f;
        last[i] = first_is_less ? 0.0f : slope;
        first[i] = first_is_less ? slope : 0.0f;
    }
    for (int k = 0; k < judges; k++) {
        kernels->backward(critics[k], thread, PF_NO_GRADIENT, inputs, tile->padded);
        kernels->input_gradient(critics[k], thread, tile->padded, agent->normalizer.features,
                                k == 0 ? scratch->grad_actions : scratch->grad_part);
    }
    for (int k = 0; judges > 1 && k < action_columns(agent); k++)
        EACH_SAMPLE scratch->grad_actions[k][i] += scratch->grad_part[k][i];
}
