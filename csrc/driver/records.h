// The Records layout: one block an env, stepped in place. These functions handle one env or one
// agent, so that a loop on a CPU and a thread on a GPU can both call them.
#pragma once

#include "driver/record_layout.h"

#define PF_BLOCK_ENVS 1

ENV_FN int64_t pf_block_bytes(const Params *params) { return pf_record_bytes(params); }

ENV_FN pf_record *pf_record_of(const pf_world *world, const Params *params, int64_t env) {
    return (pf_record *)((uint8_t *)world->state + env * pf_block_bytes(params));
}

ENV_FN pf_life *pf_lives(pf_record *record) { return (pf_life *)(record + 1); }

ENV_FN State *pf_state(pf_record *record, const Params *params) {
    return (State *)((uint8_t *)record + pf_state_offset(params));
}

ENV_FN void pf_restart_record(pf_record *record, const Params *params) {
    pf_fill(pf_lives(record), 0, pf_block_bytes(params) - sizeof(pf_record));
    record->steps = 0;
    reset(pf_state(record, params), params, &record->stream.rng);
}

// Writes what an agent acts on next. It follows every reset and step of the agent's env.
ENV_FN void pf_present_agent(const pf_world *world, const Params *params, int64_t env, int agent) {
    pf_record *record = pf_record_of(world, params, env);
    const State *state = pf_state(record, params);
    int64_t row = env * PF_AGENTS + agent;
    Status now = pf_status(state, params, agent);
    pf_lives(record)[agent].status = now;
    world->batch.masks[row] = now == ACTING;
    pf_observe(state, params, agent, world->batch.observations, row);
    pf_legal(state, params, agent, &world->batch, row);
}

ENV_FN void pf_reset_record(const pf_world *world, const Params *params, int64_t env,
                            const uint64_t *seeds) {
    pf_record *record = pf_record_of(world, params, env);
    if (pf_needs_reset(&record->stream, record->steps, seeds, env))
        pf_restart_record(record, params);
    pf_report_no_step(params, &world->batch, env, true);
}

ENV_FN void pf_step_record(const pf_world *world, const Params *params, int64_t env) {
    const pf_batch *batch = &world->batch;
    pf_record *record = pf_record_of(world, params, env);
    pf_life *lives = pf_lives(record);
    State *state = pf_state(record, params);
    Outcome *outcomes = (Outcome *)(lives + PF_AGENTS);
    const int64_t first = env * PF_AGENTS;

    pf_fill(outcomes, 0, PF_AGENTS * sizeof(Outcome));
    const pf_action *actions = (const pf_action *)batch->actions + first * pf_action_width(params);
    bool ended = pf_play(state, params, actions, outcomes, &record->stream.rng);
    bool out_of_time = ++record->steps >= params->max_steps;

    for (int agent = 0; agent < PF_AGENTS; agent++) {
        pf_life *life = &lives[agent];
        int64_t row = first + agent;
        bool alive = life->status != ABSENT;
        bool terminated = alive && (ended || outcomes[agent].terminated ||
                                    pf_status(state, params, agent) == ABSENT);
        bool truncated = alive && out_of_time;
        float reward = alive ? outcomes[agent].reward : 0.0f; // else the next life would get it
        life->episode_return += reward;
        life->episode_length += life->status == ACTING;
        batch->rewards[row] = reward;
        batch->terminals[row] = terminated;
        batch->truncations[row] = truncated;
        if (terminated || truncated) {
            pf_observe(state, params, agent, batch->final_observations, row);
            batch->episode_returns[row] = life->episode_return;
            batch->episode_lengths[row] = life->episode_length;
            pf_fill(life, 0, sizeof(pf_life));
        }
    }

    batch->env_resets[env] = ended || out_of_time;
    if (ended || out_of_time) {
        pf_measure(state, params, batch, env);
        record->stream.restarted_itself = 1;
        pf_restart_record(record, params);
        return;
    }
#ifdef ENV_HAS_RESPAWN
    for (int agent = 0; agent < PF_AGENTS; agent++)
        if (lives[agent].status == ABSENT) respawn(state, params, agent, &record->stream.rng);
#endif
}
