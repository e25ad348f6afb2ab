// Rock an underpowered car out of a valley on as little fuel as possible.
// Follows Gymnasium's MountainCarContinuous-v0.
//
// A step costs 0.1 throttle^2. Reaching the flag gives +100 and ends the episode.
#include "env.h"

#define ENV_LAYOUT LANES
// position and velocity
#define ENV_OBS_SHAPE 2
#define ENV_CONTINUOUS 1 // throttle, negative to the left
#define ENV_MAX_STEPS 999
#define ENV_PARAMS(P)                                                          \
    P(float, gravity, 0.0025, 0, 1, "speed lost a step on the steepest slope") \
    P(float, force, 0.0015, 0, 1, "speed gained a step at full throttle")
DECLARE_PARAMS();

#include "../mountain_car/valley.h"

#define GOAL 0.45f

ENV_FN Outcome step(State *car, const Params *params, const float *action, Rng *rng) {
    bool arrived = drive(car, params, pf_clamp(action[0], -1.0f, 1.0f) * params->force, GOAL);
    float fuel = 0.1f * pf_square(action[0]); // paid on the throttle asked for, even past full
    return (Outcome){.reward = (arrived ? 100.0f : 0.0f) - fuel, .terminated = arrived};
}

ENV_FN Range action_range(const Params *params, int index) { return pf_range(-1.0f, 1.0f); }

#define ENV_HAS_DRAW
#define ENV_KEYS "left=-1 none=0 right=1"

ENV_FN void draw(const State *car, const Params *params, Canvas *canvas) {
    draw_valley(car, GOAL, canvas);
}
