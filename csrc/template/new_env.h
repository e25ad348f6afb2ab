// Slide a puck to a target without leaving the table.
//
// This file is the whole env: plain C for one instance. Puffer runs thousands side by side, and
// looks after step limits, resets, random streams and threads. Keep everything that changes in
// State, and use no pointers there, no libc and no `double`.
#include "env.h"

#define ENV_LAYOUT LANES  // vectorised across envs; RECORDS suits grids and several agents
#define ENV_OBS_SHAPE 4   // floats that `observe` writes
#define ENV_ACTIONS 4     // push up, right, down, left
#define ENV_MAX_STEPS 100 // an episode is truncated here

// What a user can set with env_kwargs or --env.NAME: type, name, default, low, high, help.
#define ENV_PARAMS(P)                                        \
    P(float, push, 0.02, 0, 0.1, "speed gained from a push") \
    P(float, reach, 0.15, 0.01, 1, "how near the target counts")
DECLARE_PARAMS();

typedef struct {
    float x, y, speed_x, speed_y; // the table runs from -1 to 1
    float target_x, target_y;
} State;

// Starts an episode. The state comes in zeroed. Draw one random number a statement.
ENV_FN void reset(State *puck, const Params *params, Rng *rng) {
    puck->target_x = pf_uniform(rng, -0.8f, 0.8f);
    puck->target_y = pf_uniform(rng, -0.8f, 0.8f);
}

// Plays one action. Short selects, and `&` or `|` between comparisons, keep it vectorised.
ENV_FN Outcome step(State *puck, const Params *params, int action, Rng *rng) {
    puck->speed_x = 0.8f * puck->speed_x + params->push * (float)((action == 1) - (action == 3));
    puck->speed_y = 0.8f * puck->speed_y + params->push * (float)((action == 0) - (action == 2));
    puck->x += puck->speed_x;
    puck->y += puck->speed_y;

    float gap = pf_sqrt(pf_square(puck->target_x - puck->x) + pf_square(puck->target_y - puck->y));
    bool arrived = gap < params->reach;
    bool fell = (pf_abs(puck->x) > 1.0f) | (pf_abs(puck->y) > 1.0f);
    float reward = arrived ? 1.0f : fell ? -1.0f : -0.01f * gap;
    return (Outcome){.reward = reward, .terminated = arrived | fell};
}

// Writes every value of the observation.
ENV_FN void observe(const State *puck, const Params *params, float *obs) {
    obs[0] = puck->target_x - puck->x;
    obs[1] = puck->target_y - puck->y;
    obs[2] = puck->speed_x;
    obs[3] = puck->speed_y;
}

// The bounds of obs[index], which hold after an episode's last step too.
ENV_FN Range observation_range(const Params *params, int index) { return pf_range(-3.0f, 3.0f); }

// Optional: a picture, for `render` and videos, and keys to play with.
#define ENV_HAS_DRAW
#define ENV_KEYS "up=0 right=1 down=2 left=3"

ENV_FN void draw(const State *puck, const Params *params, Canvas *canvas) {
    pf_view(canvas, -1.1f, 1.1f, 1.1f, -1.1f);
    pf_box(canvas, pf_point(0.0f, 0.0f), 2.0f, 2.0f, 0.05f, PF_PANEL);
    pf_ring(canvas, pf_point(puck->target_x, puck->target_y), params->reach, 0.02f, PF_GOLD);
    pf_disc(canvas, pf_point(puck->x, puck->y), 0.06f, PF_TEAL);
}
