// TD3 and DDPG, compiled once for each instruction set. algorithms/td3/torch.py is their reference.
#include "rl/critics.h"

static void explore(const pf_off_policy *agent, const pf_column *outputs, const pf_tile *tile,
                    const pf_noise *noise, pf_column *actions) {
    (void)tile;
    if (!outputs) return uniform_actions(noise, action_columns(agent), actions);
    const float deviation = agent->settings.action_noise;
    for (int k = 0; k < action_columns(agent); k++) {
        const Rng stream = pf_stream(noise->key, k);
        float *restrict action = actions[k];
        EACH_SAMPLE {
            float added = pf_gaussian(stream, noise->counters[i], deviation);
            action[i] = pf_clamp(pf_tanh(outputs[k][i]) + added, -1.0f, 1.0f);
        }
    }
}

// The next action is the target actor's, smoothed by clipped noise.
static void critic_pass(const pf_off_policy *agent, int thread, const pf_replay_tile *tile) {
    static const pf_column NO_BONUS;
    const float deviation = agent->settings.target_noise, clip = agent->settings.target_noise_clip;
    const pf_column *outputs =
        agent->kernels->forward(agent->networks.target_policy, thread, tile->next_obs, tile->count);
    pf_column *actions = agent->scratch[thread].actions;
    for (int k = 0; k < action_columns(agent); k++) {
        float *restrict action = actions[k];
        EACH_SAMPLE {
            float added = pf_clamp(deviation * tile->noise[k][i], -clip, clip);
            action[i] = pf_clamp(pf_tanh(outputs[k][i]) + added, -1.0f, 1.0f);
        }
    }
    fit_critics(agent, thread, tile, actions, NO_BONUS);
}

// The loss is -Q(s, actor(s)), by the first critic.
static void actor_pass(const pf_off_policy *agent, int thread, const pf_replay_tile *tile) {
    pf_off_policy_scratch *scratch = &agent->scratch[thread];
    const pf_mlp *actor = agent->networks.policy;
    pf_column *restrict outputs = agent->kernels->forward(actor, thread, tile->obs, tile->padded);
    pf_column *actions = scratch->actions;
    TILE_ARRAY loss[PF_TILE];
    for (int k = 0; k < action_columns(agent); k++)
        EACH_SAMPLE actions[k][i] = pf_tanh(outputs[k][i]);
    judge_actions(agent, thread, tile, actions, 1, loss);
    for (int k = 0; k < action_columns(agent); k++)
        EACH_SAMPLE outputs[k][i] = scratch->grad_actions[k][i] * pf_tanh_slope(outputs[k][i]);
    agent->kernels->backward(actor, thread, thread, tile->obs, tile->padded);
    scratch->losses.actor_loss += total(loss, PF_TILE);
    scratch->losses.actor_samples += tile->count;
}

const pf_off_policy_kernels PF_THIS_ISA(pf_td3) = {explore, draw_noise, critic_pass, actor_pass};
