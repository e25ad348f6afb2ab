// Hands one env's State to its `draw`. The layout's driver has been included already.
#pragma once

#include "driver/picture.h"

#ifndef ENV_FPS
#define ENV_FPS 30
#endif
#ifndef ENV_KEYS
#define ENV_KEYS ""
#endif

static void pf_draw_env(const void *settings, void *blocks, int64_t env, Canvas *canvas) {
    const Params *params = settings;
#if ENV_LAYOUT == LANES && !defined(PF_FORCE_RECORDS)
    State state;
    pf_load_lane(&state, (const pf_tile *)blocks + env / PF_BLOCK_ENVS, env % PF_BLOCK_ENVS);
    draw(&state, params, canvas);
#else
    const pf_world world = {.params = params, .state = blocks};
    draw(pf_state(pf_record_of(&world, params, env), params), params, canvas);
#endif
}

__attribute__((visibility("default")))
const pf_picture pf_env_picture = {pf_draw_env, ENV_FPS, ENV_KEYS};
