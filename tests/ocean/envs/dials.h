// Multi-discrete actions with masks, in Lanes: observes its last action as bytes, and forbids one
// choice of each dial, drawn anew on every step.
#include "env.h"

#define ENV_LAYOUT LANES
#define ENV_OBS_SHAPE 2, 2 // the last action, then the forbidden choices
#define ENV_OBS_BYTES
#define ENV_MULTI_ACTIONS 3, 5
#define ENV_HAS_LEGAL
#define ENV_MAX_STEPS 20
#define ENV_PARAMS(P)
DECLARE_PARAMS();

typedef struct {
    int small, large, no_small, no_large;
} State;

ENV_FN void reset(State *dials, const Params *params, Rng *rng) {
    dials->no_small = pf_below(rng, 3);
    dials->no_large = pf_below(rng, 5);
}

ENV_FN Outcome step(State *dials, const Params *params, const int *action, Rng *rng) {
    bool illegal = (action[0] == dials->no_small) | (action[1] == dials->no_large);
    dials->small = action[0];
    dials->large = action[1];
    reset(dials, params, rng);
    return (Outcome){.reward = illegal ? -1.0f : 1.0f, .terminated = illegal};
}

ENV_FN void observe(const State *dials, const Params *params, uint8_t *obs) {
    obs[0] = (uint8_t)dials->small;
    obs[1] = (uint8_t)dials->large;
    obs[2] = (uint8_t)dials->no_small;
    obs[3] = (uint8_t)dials->no_large;
}

ENV_FN void legal(const State *dials, const Params *params, bool *mask) {
    for (int i = 0; i < 3; i++) mask[i] = i != dials->no_small;
    for (int i = 0; i < 5; i++) mask[3 + i] = i != dials->no_large;
}

ENV_FN Range observation_range(const Params *params, int index) { return pf_range(0, 4); }
