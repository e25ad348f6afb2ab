// Observes (a number drawn at reset, the step, the last action), and ends after `length` steps.
// counter.snapshot holds a hash of this code: change it only when the layout version changes.
#include "env.h"

#define ENV_LAYOUT LANES
#define ENV_OBS_SHAPE 3
#define ENV_ACTIONS 3
#define ENV_MAX_STEPS 100
#define ENV_PARAMS(P) P(int, length, 3, 1, 1000, "steps in an episode")
DECLARE_PARAMS();

typedef struct {
    int name, steps, action;
} State;

ENV_FN void reset(State *state, const Params *params, Rng *rng) {
    state->name = pf_below(rng, 1 << 24);
}

ENV_FN Outcome step(State *state, const Params *params, int action, Rng *rng) {
    state->action = action;
    state->steps++;
    return (Outcome){.reward = (float)state->steps, .terminated = state->steps >= params->length};
}

ENV_FN void observe(const State *state, const Params *params, float *obs) {
    obs[0] = (float)state->name;
    obs[1] = (float)state->steps;
    obs[2] = (float)state->action;
}

ENV_FN Range observation_range(const Params *params, int index) { return pf_range(0, 1 << 24); }
