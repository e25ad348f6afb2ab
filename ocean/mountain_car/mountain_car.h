// Rock an underpowered car out of a valley as quickly as possible.
// Follows Gymnasium's MountainCar-v0.
//
// Every step gives -1, until the car reaches the flag.
#include "env.h"

#define ENV_LAYOUT LANES
// position and velocity
#define ENV_OBS_SHAPE 2
#define ENV_ACTIONS 3 // push left, coast, push right
#define ENV_MAX_STEPS 200
#define ENV_PARAMS(P)                                                          \
    P(float, gravity, 0.0025, 0, 1, "speed lost a step on the steepest slope") \
    P(float, force, 0.001, 0, 1, "speed gained a step from a push")
DECLARE_PARAMS();

#include "valley.h"

#define GOAL 0.5f

ENV_FN Outcome step(State *car, const Params *params, int action, Rng *rng) {
    bool arrived = drive(car, params, (float)(action - 1) * params->force, GOAL);
    return (Outcome){.reward = -1.0f, .terminated = arrived};
}

#define ENV_HAS_DRAW
#define ENV_KEYS "left=0 none=1 right=2"

ENV_FN void draw(const State *car, const Params *params, Canvas *canvas) {
    draw_valley(car, GOAL, canvas);
}
