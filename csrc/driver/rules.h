// Fills in what an env left out, and gives every env one set of signatures. The env's header has
// been included already.
#pragma once

#include "driver/world.h"

#if !defined(ENV_LAYOUT) || !defined(ENV_OBS_SHAPE) || !defined(ENV_MAX_STEPS)
#error "an env must define ENV_LAYOUT, ENV_OBS_SHAPE and ENV_MAX_STEPS"
#endif
#if !defined(ENV_ACTIONS) && !defined(ENV_MULTI_ACTIONS) && !defined(ENV_CONTINUOUS)
#error "an env must define ENV_ACTIONS, ENV_MULTI_ACTIONS or ENV_CONTINUOUS"
#endif
#if defined(ENV_ACTIONS) && defined(ENV_MULTI_ACTIONS)
#error "an env defines ENV_ACTIONS or ENV_MULTI_ACTIONS, not both"
#endif
#if ENV_LAYOUT == LANES && (defined(ENV_AGENTS) || defined(ENV_STATE_BYTES))
#error "an env with ENV_AGENTS or ENV_STATE_BYTES needs the RECORDS layout"
#endif
#if !defined(ENV_AGENTS) && (defined(ENV_HAS_STATUS) || defined(ENV_HAS_RESPAWN))
#error "`status` and `respawn` are for envs that define ENV_AGENTS"
#endif

#ifdef ENV_OBS_BYTES
typedef uint8_t pf_obs;
#else
typedef float pf_obs;
#endif

#ifdef ENV_CONTINUOUS
typedef float pf_action;
#define PF_CONTINUOUS (ENV_CONTINUOUS)
#else
typedef int pf_action;
#define PF_CONTINUOUS 0
#endif

// With a 0 at the end, so that the list is never empty.
#if defined(ENV_ACTIONS)
#define PF_CHOICES ENV_ACTIONS, 0
#elif defined(ENV_MULTI_ACTIONS)
#define PF_CHOICES ENV_MULTI_ACTIONS, 0
#else
#define PF_CHOICES 0
#endif

#ifndef ENV_STATE_BYTES
#define ENV_STATE_BYTES sizeof(State)
#endif

// The macros may use `params` in a Records env; in a Lanes env these are constants.
#define PF_PRODUCT_(a, b, c, d, ...) ((a) * (b) * (c) * (d))
#define PF_PRODUCT(...) PF_PRODUCT_(__VA_ARGS__, 1, 1, 1, 1)
#define PF_OBS_SIZE PF_PRODUCT(ENV_OBS_SHAPE)

ENV_FN int pf_discrete(const Params *params) {
    const int choices[] = {PF_CHOICES};
    return (int)(sizeof choices / sizeof(int)) - 1;
}

ENV_FN int pf_action_width(const Params *params) { return pf_discrete(params) + PF_CONTINUOUS; }

ENV_FN int pf_total_choices(const Params *params) {
    const int choices[] = {PF_CHOICES};
    int total = 0;
    for (int i = 0; i < pf_discrete(params); i++) total += choices[i];
    return total;
}

#ifdef ENV_AGENTS
#define PF_AGENTS (ENV_AGENTS)
#define PF_FOR_AGENT(function, state, params, agent, out) function(state, params, agent, out)
#else
#define PF_AGENTS 1
#define PF_FOR_AGENT(function, state, params, agent, out) function(state, params, out)
#endif

// Plays one step and returns whether the whole episode has ended. `outcomes` come in zeroed.
ENV_FN bool pf_play(State *state, const Params *params, const pf_action *actions, Outcome *outcomes,
                    Rng *rng) {
#if defined(ENV_AGENTS)
    return step(state, params, actions, outcomes, rng);
#else
#if defined(ENV_ACTIONS) && !defined(ENV_CONTINUOUS)
    outcomes[0] = step(state, params, actions[0], rng);
#else
    outcomes[0] = step(state, params, actions, rng);
#endif
    return outcomes[0].terminated != 0;
#endif
}

ENV_FN Status pf_status(const State *state, const Params *params, int agent) {
#ifdef ENV_HAS_STATUS
    return status(state, params, agent);
#else
    return ACTING;
#endif
}

ENV_FN void pf_observe(const State *state, const Params *params, int agent, void *rows,
                       int64_t row) {
    PF_FOR_AGENT(observe, state, params, agent, (pf_obs *)rows + row * PF_OBS_SIZE);
}

ENV_FN void pf_legal(const State *state, const Params *params, int agent, const pf_batch *batch,
                     int64_t row) {
#ifdef ENV_HAS_LEGAL
    bool *mask = (bool *)batch->action_masks + row * pf_total_choices(params);
    PF_FOR_AGENT(legal, state, params, agent, mask);
#endif
}

// Reports on the episode that has just ended in `state`.
ENV_FN void pf_measure(const State *state, const Params *params, const pf_batch *batch,
                       int64_t env) {
#ifdef ENV_METRICS
    Metrics *metrics = (Metrics *)batch->episode_metrics + env;
    pf_fill(metrics, 0, sizeof(Metrics));
    measure(state, params, metrics);
#endif
}

#define PF_PLUS_ONE(...) +1
#define PF_PARAM_WORDS (1 ENV_PARAMS(PF_PLUS_ONE))

// Overwrites a copy of the shared parameters with one env's own, whose words are `stride` apart.
ENV_FN void pf_load_params(Params *params, const uint32_t *words, int stride) {
    PF_UNROLLED
    for (int word = 0; word < PF_PARAM_WORDS; word++)
        pf_copy((uint8_t *)params + 4 * word, words + word * stride, 4);
}

ENV_FN Params pf_params_of(const pf_world *world, int64_t env, int block_envs) {
    Params params = *(const Params *)world->params;
    int64_t first = env / block_envs * block_envs * PF_PARAM_WORDS + env % block_envs;
    if (world->own_params)
        pf_load_params(&params, (const uint32_t *)world->own_params + first, block_envs);
    return params;
}

// What the driver keeps for each env in both layouts, apart from its step count.
typedef struct {
    Rng rng;
    uint32_t restarted_itself; // whether the latest reset followed an episode's end
} pf_stream;

// Decides a reset by hand. An env that has just restarted by itself keeps that start, once.
ENV_FN bool pf_needs_reset(pf_stream *stream, int steps, const uint64_t *seeds, int64_t env) {
    bool keeps_start = !seeds && steps == 0 && stream->restarted_itself;
    if (seeds) stream->rng = pf_seeded_rng(seeds[env]);
    stream->restarted_itself = 0;
    return !keeps_start;
}

// Writes that nothing happened to an env's rows: it was held still, or reset by hand.
ENV_FN void pf_report_no_step(const Params *params, const pf_batch *batch, int64_t env,
                              bool reset) {
    for (int64_t row = env * PF_AGENTS; row < (env + 1) * PF_AGENTS; row++) {
        batch->rewards[row] = 0.0f;
        batch->terminals[row] = batch->truncations[row] = 0;
    }
    batch->env_resets[env] = reset;
}
