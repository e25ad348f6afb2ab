// Agent i is present from step i until step 2 + 2i. Every slot is offered 1 on every step.
#include "env.h"

#define ENV_LAYOUT RECORDS
#define ENV_AGENTS 3
#define ENV_OBS_SHAPE 1 // the step
#define ENV_ACTIONS 2
#define ENV_HAS_STATUS
#define ENV_FIXED_START
#define ENV_MAX_STEPS 100
#define ENV_PARAMS(P)
DECLARE_PARAMS();

typedef struct {
    int steps;
} State;

ENV_FN void reset(State *state, const Params *params, Rng *rng) {}

ENV_FN bool step(State *state, const Params *params, const int *actions, Outcome *outcomes,
                 Rng *rng) {
    for (int agent = 0; agent < 3; agent++) outcomes[agent].reward = 1.0f;
    return ++state->steps == 6;
}

ENV_FN Status status(const State *state, const Params *params, int agent) {
    return state->steps >= agent && state->steps < 2 + 2 * agent ? ACTING : ABSENT;
}

ENV_FN void observe(const State *state, const Params *params, int agent, float *obs) {
    obs[0] = (float)state->steps;
}

ENV_FN Range observation_range(const Params *params, int index) { return pf_range(0, 6); }
