// The CUDA kernels. NVRTC includes the env's header first. Every env has the Records layout here.
//
// A step is pf_check, pf_step and, for an env of several agents, pf_present. Nothing is read back:
// a bad action is noted in `*refusal`, and no env steps until the host has cleared that.
#pragma once

#include "batch/action_types.h"
#include "driver/records.h"

#ifdef __cplusplus
#define PF_GLOBAL extern "C" __global__
#else
#define PF_GLOBAL __global__
#endif

// Every argument is 8 bytes wide, as is any Python int that cuda.core passes. The batch's arrays
// are in the order of pf_batch's fields. The address of the envs' own parameters is kept in memory,
// so that it can change under a captured graph.
#define PF_KERNEL(name, ...)                                                                       \
    PF_GLOBAL void name(                                                                           \
        int64_t num_envs, const Params *shared_params, const void *const *own_params, void *state, \
        unsigned long long *refusal, void *observations, void *final_observations, void *actions,  \
        float *rewards, uint8_t *terminals, uint8_t *truncations, float *episode_returns,          \
        int *episode_lengths, uint8_t *masks, uint8_t *action_masks, uint8_t *env_resets,          \
        float *episode_metrics, __VA_ARGS__)

// Declares `thread`, `world` and, for env `env`, `params`. The threads past the last env return.
#define PF_BEGIN(env)                                                                            \
    const int64_t thread = (int64_t)blockIdx.x * blockDim.x + threadIdx.x;                       \
    const pf_world world = {shared_params,                                                       \
                            state,                                                               \
                            {observations, final_observations, actions, rewards, terminals,      \
                             truncations, episode_returns, episode_lengths, masks, action_masks, \
                             env_resets, episode_metrics},                                       \
                            *own_params};                                                        \
    if ((env) >= num_envs) return;                                                               \
    const Params settings = pf_params_of(&world, env, 1), *params = &settings

ENV_FN int pf_agents(const Params *params) { return PF_AGENTS; }

ENV_FN double pf_load_action(const void *source, int64_t type, int64_t i) {
    if (type == PF_INT32) return ((const int32_t *)source)[i];
    if (type == PF_INT64) return (double)((const int64_t *)source)[i];
    if (type == PF_FLOAT32) return (double)((const float *)source)[i];
    return ((const double *)source)[i];
}

// A thread a row: checks the caller's actions and converts them to the batch's type. `*refusal`
// gets the lowest bad value's index, inverted, above that value's bits as a float.
PF_KERNEL(pf_check, const uint8_t *skip, const void *source, int64_t type) {
    PF_BEGIN(thread / pf_agents(shared_params));
    const int choices[] = {PF_CHOICES};
    bool live = world.batch.masks[thread] && !(skip && skip[thread / PF_AGENTS]);
    for (int column = 0; column < pf_action_width(params); column++) {
        int64_t i = thread * pf_action_width(params) + column;
        double value = live ? pf_load_action(source, type, i) : 0.0;
        bool valid = column < pf_discrete(params)
                         ? value >= 0 && value < choices[column] && value == (int32_t)value
                         : value >= -0x1.fffffep127 && value <= 0x1.fffffep127; // FLT_MAX
        if (valid)
            ((pf_action *)world.batch.actions)[i] = (pf_action)value;
        else
            atomicMax(refusal, ~(unsigned long long)i << 32 | pf_bits((float)value));
    }
}

// A thread an env.
PF_KERNEL(pf_step, const uint8_t *skip) {
    PF_BEGIN(thread);
    if (*refusal || (skip && skip[thread])) {
        pf_report_no_step(params, &world.batch, thread, false);
        return;
    }
    pf_step_record(&world, params, thread);
    if (PF_AGENTS == 1) pf_present_agent(&world, params, thread, 0);
}

// A thread an env. `seeds` may be null.
PF_KERNEL(pf_reset, const uint8_t *skip, const uint64_t *seeds) {
    PF_BEGIN(thread);
    if (skip && skip[thread]) return;
    pf_reset_record(&world, params, thread, seeds);
    if (PF_AGENTS == 1) pf_present_agent(&world, params, thread, 0);
}

// A thread an agent.
PF_KERNEL(pf_present, const uint8_t *skip) {
    PF_BEGIN(thread / pf_agents(shared_params));
    int64_t env = thread / PF_AGENTS;
    if (skip && skip[env]) return;
    pf_present_agent(&world, params, env, (int)(thread % PF_AGENTS));
}
