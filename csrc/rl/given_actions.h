// A behaviour whose actions the caller has chosen beforehand, as a network outside C must.
#pragma once

#include "rl/collect.h"

typedef struct {
    pf_behaviour behaviour;
    int columns;
    float *actions; // [rows][columns], before scaling
    pf_column *tile;
} pf_given_actions;

static inline pf_decision pf_look_up_actions(pf_behaviour *self, const pf_tile *tile,
                                             const pf_noise *noise) {
    (void)noise;
    const pf_given_actions *given = (pf_given_actions *)self;
    for (int i = 0; i < tile->count; i++)
        for (int k = 0; k < given->columns; k++)
            given->tile[k][i] = given->actions[tile->rows[i] * given->columns + k];
    return (pf_decision){given->tile, NULL};
}

// For a spec of one region.
static inline void pf_given_actions_init(pf_given_actions *given, const pf_spec *spec,
                                         pf_arena *arena) {
    const int columns = pf_action_columns(spec);
    *given = (pf_given_actions){.behaviour = {.act = pf_look_up_actions}, .columns = columns};
    given->actions = pf_take(arena, spec->num_envs * spec->agents, columns * sizeof(float));
    given->tile = pf_take(arena, columns, sizeof(pf_column));
}
