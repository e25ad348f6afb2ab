// Two players take one to three stones in turn, and whoever takes the last one wins.
// nim.snapshot holds a hash of this code: change it only when the layout version changes.
#include "env.h"

#define ENV_LAYOUT RECORDS
#define ENV_AGENTS 2
#define ENV_OBS_SHAPE 2 // the stones, and the agent's own number
#define ENV_ACTIONS 3
#define ENV_HAS_STATUS
#define ENV_HAS_LEGAL
#define ENV_FIXED_START
#define ENV_MAX_STEPS 100
#define ENV_PARAMS(P) P(int, stones, 7, 1, 100, "at the start")
DECLARE_PARAMS();

typedef struct {
    int stones, turn;
} State;

ENV_FN void reset(State *game, const Params *params, Rng *rng) { game->stones = params->stones; }

ENV_FN bool step(State *game, const Params *params, const int *actions, Outcome *outcomes,
                 Rng *rng) {
    int mover = game->turn, taken = actions[mover] + 1;
    game->stones = taken < game->stones ? game->stones - taken : 0;
    game->turn = 1 - mover;
    if (game->stones > 0) return false;
    outcomes[mover].reward = 1.0f;
    outcomes[1 - mover].reward = -1.0f;
    return true;
}

ENV_FN Status status(const State *game, const Params *params, int agent) {
    return agent == game->turn ? ACTING : WAITING;
}

ENV_FN void observe(const State *game, const Params *params, int agent, float *obs) {
    obs[0] = (float)game->stones;
    obs[1] = (float)agent;
}

ENV_FN void legal(const State *game, const Params *params, int agent, bool *mask) {
    for (int i = 0; i < 3; i++) mask[i] = agent == game->turn && i < game->stones;
}

ENV_FN Range observation_range(const Params *params, int index) { return pf_range(0, 100); }
