// Loops over Records on a CPU.
#pragma once

#include "driver/records.h"

// These functions copy what they are given: a store to a byte array could alias it otherwise, and
// force it to be loaded again.

static void pf_reset_envs(const pf_world *shared, int64_t num_envs, const uint64_t *seeds,
                          const uint8_t *mask) {
    const pf_world world = *shared;
    for (int64_t env = 0; env < num_envs; env++) {
        if (mask && !mask[env]) continue;
        const Params settings = pf_params_of(&world, env, 1), *params = &settings;
        pf_reset_record(&world, params, env, seeds);
        for (int agent = 0; agent < PF_AGENTS; agent++)
            pf_present_agent(&world, params, env, agent);
    }
}

// For envs that have the same parameters.
static __attribute__((noinline)) void pf_step_alike(const pf_world *shared, int64_t first,
                                                    int64_t last, const uint8_t *hold) {
    const pf_world world = *shared;
    const Params settings = pf_params_of(&world, first, 1), *params = &settings;
    for (int64_t env = first; env < last; env++) {
        if (hold && hold[env]) {
            pf_report_no_step(params, &world.batch, env, false);
            continue;
        }
        pf_step_record(&world, params, env);
        for (int agent = 0; agent < PF_AGENTS; agent++)
            pf_present_agent(&world, params, env, agent);
    }
}

static void pf_step_envs(const pf_world *world, int64_t first, int64_t last, const uint8_t *hold) {
    int64_t run = world->own_params ? 1 : last - first;
    for (; first < last; first += run) pf_step_alike(world, first, first + run, hold);
}
