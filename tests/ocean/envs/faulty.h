// A sound env while `fault` is 0. Each other value breaks the contract in one way.
#include "env.h"

enum {
    SOUND,
    GLOBAL_STATE,
    POINTER_IN_STATE,
    UNWRITTEN_OBSERVATION,
    UNWRITTEN_MASK,
    WRITES_PAST_ITS_ROW,
    OBSERVATION_OUT_OF_RANGE,
    FINAL_OBSERVATION_OUT_OF_RANGE,
    NAN_REWARD,
    NO_LEGAL_ACTION,
    CONSTANT_START,
    DEPENDS_ON_INSTRUCTION_SET,
    DEPENDS_ON_OPTIMISER,
    NO_OBSERVATION,
    NO_CHOICES,
    BACKWARD_RANGE,
    NEGATIVE_STATE_SIZE,
};

#define HAS(name) (params->fault == (name))

#define ENV_LAYOUT RECORDS
#define ENV_OBS_SHAPE (HAS(NO_OBSERVATION) ? 0 : 2)
#define ENV_ACTIONS (HAS(NO_CHOICES) ? 0 : 2)
#define ENV_STATE_BYTES (HAS(NEGATIVE_STATE_SIZE) ? -8 : (int)sizeof(State))
#define ENV_HAS_LEGAL
#define ENV_MAX_STEPS 50
#define ENV_PARAMS(P) P(int, fault, 0, 0, 100, "which one")
DECLARE_PARAMS();

typedef struct {
    float place;
    int steps;
    int *counted;
} State;

static _Atomic int calls;

ENV_FN void reset(State *state, const Params *params, Rng *rng) {
    state->place = HAS(CONSTANT_START) ? 0.5f : pf_uniform(rng, 0.0f, 1.0f);
    state->counted = &state->steps;
}

ENV_FN Outcome step(State *state, const Params *params, int action, Rng *rng) {
    ++*(HAS(POINTER_IN_STATE) ? state->counted : &state->steps);
    float reward = HAS(NAN_REWARD) && state->steps == 4 ? PF_INFINITY * 0.0f : (float)action;
#ifdef __AVX2__
    reward += HAS(DEPENDS_ON_INSTRUCTION_SET);
#endif
#ifdef __OPTIMIZE__
    reward += HAS(DEPENDS_ON_OPTIMISER);
#endif
    return (Outcome){.reward = reward, .terminated = state->steps >= 12};
}

ENV_FN void observe(const State *state, const Params *params, float *obs) {
    obs[0] = HAS(GLOBAL_STATE) ? (float)(calls++ % 10007) / 10007 : state->place;
    if (!(HAS(UNWRITTEN_OBSERVATION) && state->steps == 9)) obs[1] = (float)state->steps;
    if (HAS(WRITES_PAST_ITS_ROW)) obs[2] = 0.0f;
    if (HAS(OBSERVATION_OUT_OF_RANGE) && state->steps == 11) obs[1] = 21.0f;
    if (HAS(FINAL_OBSERVATION_OUT_OF_RANGE) && state->steps == 12) obs[1] = -1.0f;
}

ENV_FN void legal(const State *state, const Params *params, bool *mask) {
    mask[0] = !(HAS(NO_LEGAL_ACTION) && state->steps == 3);
    if (!HAS(UNWRITTEN_MASK)) mask[1] = false;
}

ENV_FN Range observation_range(const Params *params, int index) {
    return pf_range(HAS(BACKWARD_RANGE) ? 30.0f : 0.0f, 20.0f);
}
