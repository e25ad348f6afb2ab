// One env's place in the batch, which an entry finds in `t->row`.
#pragma once

#include "compiled/thread.h"

typedef struct {
    pc_value info, final_info; // missing if they are empty
} pc_infos;

// An env of several agents has a row for each slot, and fills these itself.
typedef struct {
    float *rewards, *episode_returns;
    int *episode_lengths;
    unsigned char *terminals, *truncations, *masks, *env_reset;
    pc_infos *infos;
} pc_slots;

typedef struct {
    const char *action;
    char *observation, *final_observation;
    unsigned char *action_mask;
    double reward;
    double unscaled_return; // of an episode that has ended, if a wrapper scales the rewards
    bool is_scaled;
    bool terminal, truncation;
    bool wants_info;      // a last one is always wanted
    bool masks_are_shown; // or else Python must be the first to see one
    pc_infos infos;
    // A deep copy that outlasts the step. It traps at `site` if it meets an object.
    pc_value (*keep)(pc_thread *t, int site, pc_value info);
    pc_slots slots;
} pc_row;

#define PC_ROW(t) ((pc_row *)(t)->row)
#define PC_SLOTS(t) (&PC_ROW(t)->slots)
