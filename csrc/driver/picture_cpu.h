// Hands one env's State to its `draw`. The layout's driver has been included already.
#pragma once

#include "driver/picture.h"

#ifndef ENV_FPS
#define ENV_FPS 30
#endif
#ifndef ENV_KEYS
#define ENV_KEYS ""
#endif

static void pf_draw_env(const void *settings, void *blocks, int64_t env, const void *actions,
                        Canvas *canvas) {
    const Params *params = settings;
#if ENV_LAYOUT == LANES && !defined(PF_FORCE_RECORDS)
    pf_tile *tile = (pf_tile *)blocks + env / PF_BLOCK_ENVS;
    State loaded, *state = &loaded;
    pf_load_lane(state, tile, env % PF_BLOCK_ENVS);
    Rng *rng = &tile->streams[env % PF_BLOCK_ENVS].rng;
    Outcome outcomes[1];
#else
    const pf_world world = {.params = params, .state = blocks};
    pf_record *record = pf_record_of(&world, params, env);
    State *state = pf_state(record, params);
    Rng *rng = &record->stream.rng;
    Outcome *outcomes = (Outcome *)(pf_lives(record) + PF_AGENTS);
#endif
    if (actions) {
        pf_fill(outcomes, 0, PF_AGENTS * sizeof(Outcome));
        pf_play(state, params, actions, outcomes, rng);
    }
    draw(state, params, canvas);
}

__attribute__((visibility("default")))
const pf_picture pf_env_picture = {pf_draw_env, ENV_FPS, ENV_KEYS};
