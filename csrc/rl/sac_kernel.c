// SAC, compiled once for each instruction set. algorithms/sac/torch.py is its reference.
// The actor's outputs are the means of a Gaussian, and then the logarithms of its deviations.
#include "rl/critics.h"

#define LEAST_LOG_STD -20.0f
#define MOST_LOG_STD 2.0f

ENV_FN float bounded(float log_std) { return pf_clamp(log_std, LEAST_LOG_STD, MOST_LOG_STD); }

static void explore(const pf_off_policy *agent, const pf_column *outputs, const pf_tile *tile,
                    const pf_noise *noise, pf_column *actions) {
    (void)tile;
    const int columns = action_columns(agent);
    if (!outputs) return uniform_actions(noise, columns, actions);
    for (int k = 0; k < columns; k++) {
        const Rng stream = pf_stream(noise->key, k);
        float *restrict action = actions[k];
        EACH_SAMPLE {
            float std = pf_exp(bounded(outputs[columns + k][i]));
            action[i] = pf_tanh(outputs[k][i] + pf_gaussian(stream, noise->counters[i], std));
        }
    }
}

// Actions tanh(mean + std * noise), and the logarithm of their density.
ENV_FN void sample_squashed(const pf_column *outputs, const pf_column *noise, int columns,
                            pf_column *restrict actions, float *restrict log_prob) {
    EACH_SAMPLE log_prob[i] = 0.0f;
    for (int k = 0; k < columns; k++) {
        EACH_SAMPLE {
            float log_std = bounded(outputs[columns + k][i]), z = noise[k][i];
            float u = outputs[k][i] + pf_exp(log_std) * z, size = pf_abs(u);
            float log_slope = 2.0f * (PF_LN2 - size - pf_log(1.0f + pf_exp(-2.0f * size)));
            actions[k][i] = pf_tanh(u);
            log_prob[i] -= 0.5f * z * z + log_std + HALF_LOG_TWO_PI + log_slope;
        }
    }
}

ENV_FN float temperature_of(const pf_off_policy *agent) {
    return pf_exp(*pf_weights(&agent->log_temperature));
}

static void critic_pass(const pf_off_policy *agent, int thread, const pf_replay_tile *tile) {
    const float temperature = temperature_of(agent);
    pf_column *actions = agent->scratch[thread].actions;
    const pf_column *outputs =
        agent->kernels->forward(agent->networks.policy, thread, tile->next_obs, tile->count);
    TILE_ARRAY bonus[PF_TILE];
    sample_squashed(outputs, tile->noise, action_columns(agent), actions, bonus);
    EACH_SAMPLE bonus[i] *= -temperature;
    fit_critics(agent, thread, tile, actions, bonus);
}

// The actor's loss is temperature * log_prob - min Q(s, a). The temperature's is
// -log(temperature) * (log_prob + target_entropy).
static void actor_pass(const pf_off_policy *agent, int thread, const pf_replay_tile *tile) {
    pf_off_policy_scratch *scratch = &agent->scratch[thread];
    const pf_mlp *actor = agent->networks.policy;
    const int columns = action_columns(agent), count = tile->count;
    const float temperature = temperature_of(agent);
    const pf_column *noise = tile->noise + columns;
    pf_column *outputs = agent->kernels->forward(actor, thread, tile->obs, tile->padded);
    TILE_ARRAY log_prob[PF_TILE], loss[PF_TILE];
    sample_squashed(outputs, noise, columns, scratch->actions, log_prob);
    judge_actions(agent, thread, tile, scratch->actions, 2, loss);
    for (int k = 0; k < columns; k++) {
        float *restrict mean = outputs[k], *restrict log_std = outputs[columns + k];
        const float *action = scratch->actions[k], *grad_action = scratch->grad_actions[k];
        EACH_SAMPLE {
            float added = pf_exp(bounded(log_std[i])) * noise[k][i];
            float grad_u =
                grad_action[i] * pf_tanh_slope(mean[i] + added) + 2.0f * temperature * action[i];
            bool is_free = (i < count) & (bounded(log_std[i]) == log_std[i]);
            mean[i] = i < count ? grad_u : 0.0f;
            log_std[i] = is_free ? grad_u * added - temperature : 0.0f;
        }
    }
    agent->kernels->backward(actor, thread, thread, tile->obs, tile->padded);

    EACH_SAMPLE log_prob[i] = i < count ? log_prob[i] : 0.0f;
    const float entropy = -total(log_prob, PF_TILE);
    if (agent->settings.tunes_temperature)
        *pf_gradient(&agent->log_temperature, thread) +=
            entropy - (float)count * agent->settings.target_entropy;
    scratch->losses.actor_loss += total(loss, PF_TILE) - temperature * entropy;
    scratch->losses.entropy += entropy;
    scratch->losses.actor_samples += count;
}

const pf_off_policy_kernels PF_THIS_ISA(pf_sac) = {explore, draw_noise, critic_pass, actor_pass};
