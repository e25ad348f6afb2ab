// A Lanes env that cannot vectorise: how long its loop runs depends on the lane.
#include "env.h"

#define ENV_LAYOUT LANES
#define ENV_OBS_SHAPE 1
#define ENV_ACTIONS 2
#define ENV_MAX_STEPS 10
#define ENV_PARAMS(P)
DECLARE_PARAMS();

typedef struct {
    int tosses;
} State;

ENV_FN void reset(State *state, const Params *params, Rng *rng) {}

ENV_FN Outcome step(State *state, const Params *params, int action, Rng *rng) {
    while (pf_below(rng, 2) == action) state->tosses++;
    return (Outcome){.reward = 0.0f, .terminated = false};
}

ENV_FN void observe(const State *state, const Params *params, float *obs) {
    obs[0] = (float)state->tosses;
}

ENV_FN Range observation_range(const Params *params, int index) { return pf_range(0, PF_INFINITY); }
