// One index and two continuous values an action. Observes the last action, and a random number.
#include "env.h"

#define ENV_LAYOUT RECORDS
#define ENV_OBS_SHAPE 4
#define ENV_ACTIONS 3
#define ENV_CONTINUOUS 2
#define ENV_MAX_STEPS 10
#define ENV_PARAMS(P)
DECLARE_PARAMS();

typedef struct {
    float shown[4];
} State;

ENV_FN void reset(State *state, const Params *params, Rng *rng) {
    state->shown[3] = pf_uniform(rng, 0.0f, 1.0f);
}

ENV_FN Outcome step(State *state, const Params *params, const float *action, Rng *rng) {
    for (int i = 0; i < 3; i++) state->shown[i] = action[i];
    return (Outcome){.reward = action[1], .terminated = false};
}

ENV_FN void observe(const State *state, const Params *params, float *obs) {
    for (int i = 0; i < 4; i++) obs[i] = state->shown[i];
}

ENV_FN Range observation_range(const Params *params, int index) {
    return pf_range(-PF_INFINITY, PF_INFINITY);
}

ENV_FN Range action_range(const Params *params, int index) {
    return index == 0 ? pf_range(-1.0f, 1.0f) : pf_range(0.0f, PF_INFINITY);
}
