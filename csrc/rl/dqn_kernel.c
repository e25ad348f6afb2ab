// Double DQN, compiled once for each instruction set. algorithms/dqn/torch.py is its reference.
#include <math.h>

#include "nn/kernels/functions.h"
#include "nn/kernels/vector.h"
#include "rl/off_policy.h"

// Each sample's legal action with the largest value; the first, of equals. `legal` may be null.
ENV_FN void best_actions(const pf_column *values, const pf_flag_column *legal, int choices,
                         float *restrict best) {
    TILE_ARRAY top[PF_TILE];
    EACH_SAMPLE top[i] = -INFINITY, best[i] = 0.0f;
    for (int k = 0; k < choices; k++) {
        TILE_ARRAY value[PF_TILE];
        EACH_SAMPLE value[i] = values[k][i];
        if (legal) EACH_SAMPLE value[i] = legal[k][i] ? value[i] : -INFINITY;
        EACH_SAMPLE {
            best[i] = value[i] > top[i] ? (float)k : best[i];
            top[i] = pf_max(value[i], top[i]);
        }
    }
}

ENV_FN void values_of(const pf_column *values, const float *restrict actions, int choices,
                      float *restrict out) {
    EACH_SAMPLE out[i] = 0.0f;
    for (int k = 0; k < choices; k++) {
        EACH_SAMPLE {
            float value = values[k][i];
            out[i] = actions[i] == (float)k ? value : out[i];
        }
    }
}

// Uniform among a sample's legal actions, or among all if none is.
static int random_action(Rng *rng, const pf_flag_column *legal, int choices, int sample) {
    int allowed = 0, action = 0;
    for (int k = 0; legal && k < choices; k++) allowed += legal[k][sample] != 0;
    if (!allowed) return pf_below(rng, choices);
    for (int skip = pf_below(rng, allowed); !legal[action][sample] || skip--;) action++;
    return action;
}

static void explore(const pf_off_policy *agent, const pf_column *values, const pf_tile *tile,
                    const pf_noise *noise, pf_column *actions) {
    const pf_off_policy_settings *settings = &agent->settings;
    const int choices = agent->replay->spec.parts.logits;
    const float left = pf_max(1.0f - (float)agent->steps / settings->epsilon_steps, 0.0f);
    const float epsilon =
        settings->final_epsilon + left * (settings->first_epsilon - settings->final_epsilon);
    if (values) best_actions(values, tile->legal, choices, actions[0]);
    const Rng stream = pf_stream(noise->key, 0);
    for (int i = 0; i < tile->count; i++) {
        Rng own = rng_at(stream, 2 * noise->counters[i]);
        if (pf_uniform(&own, 0.0f, 1.0f) < epsilon || !values)
            actions[0][i] = (float)random_action(&own, tile->legal, choices, i);
    }
}

// The Huber loss between Q(s, a) and r + discount * Q_target(s', argmax Q(s', .)).
static void q_pass(const pf_off_policy *agent, int thread, const pf_replay_tile *tile) {
    const pf_kernels *kernels = agent->kernels;
    const pf_mlp *online = agent->networks.policy, *target = agent->networks.target_policy;
    const int choices = online->outputs, count = tile->count;
    const float *restrict actions = tile->actions[0];
    TILE_ARRAY best[PF_TILE], next_value[PF_TILE], value[PF_TILE], slope[PF_TILE], loss[PF_TILE];

    pf_column *values = kernels->forward(online, thread, tile->next_obs, count);
    best_actions(values, tile->next_legal, choices, best);
    values_of(kernels->forward(target, thread, tile->next_obs, count), best, choices, next_value);
    values = kernels->forward(online, thread, tile->obs, tile->padded);
    values_of(values, actions, choices, value);
    EACH_SAMPLE {
        float error = value[i] - (tile->rewards[i] + tile->discounts[i] * next_value[i]);
        error = i < count ? error : 0.0f;
        value[i] = i < count ? value[i] : 0.0f;
        slope[i] = pf_clamp(error, -1.0f, 1.0f) + 0.0f * error; // an error that is not finite shows
        loss[i] = slope[i] * (error - 0.5f * slope[i]);
    }
    for (int k = 0; k < choices; k++) {
        EACH_SAMPLE {
            float own = slope[i];
            values[k][i] = actions[i] == (float)k ? own : 0.0f;
        }
    }
    kernels->backward(online, thread, thread, tile->obs, tile->padded);

    pf_off_policy_losses *losses = &agent->scratch[thread].losses;
    losses->q_loss += total(loss, PF_TILE);
    losses->q_value += total(value, PF_TILE);
    losses->q_samples += count;
}

const pf_off_policy_kernels PF_THIS_ISA(pf_dqn) = {.explore = explore, .policy_pass = q_pass};
