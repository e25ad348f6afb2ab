// Every elementary function and draw, in Lanes, on arguments that differ by lane and that do not.
#include "env.h"

#define ENV_LAYOUT LANES
#define ENV_OBS_SHAPE 5
#define ENV_ACTIONS 2
#define ENV_MAX_STEPS 10
#define ENV_PARAMS(P) P(float, scale, 2, 0, 5, "the same in every lane")
DECLARE_PARAMS();

typedef struct {
    float level, wait;
} State;

ENV_FN void reset(State *state, const Params *params, Rng *rng) {}

ENV_FN Outcome step(State *state, const Params *params, int action, Rng *rng) {
    state->level = pf_normal(rng, params->scale, 1.0f);
    state->wait = pf_exponential(rng, params->scale);
    return (Outcome){.reward = (float)pf_poisson(rng, params->scale), .terminated = action};
}

ENV_FN void observe(const State *state, const Params *params, float *obs) {
    obs[0] = pf_tanh(state->level) + pf_tanh(params->scale);
    obs[1] = pf_floor(state->level) + pf_floor(params->scale);
    obs[2] = pf_pow(state->wait, params->scale); // which takes a logarithm and an exponential
    obs[3] = pf_pow(params->scale, state->level);
    obs[4] = pf_atan2(params->scale, state->level);
}

ENV_FN Range observation_range(const Params *params, int index) {
    return pf_range(-PF_INFINITY, PF_INFINITY);
}
