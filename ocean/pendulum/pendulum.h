// Swing a pendulum up and hold it there with a weak motor.
// Follows Gymnasium's Pendulum-v1.
//
// A step costs angle^2 + 0.1 spin^2 + 0.001 torque^2, and only the step limit ends it.
#include "env.h"

#define ENV_LAYOUT LANES
// the cosine and sine of the angle, and the spin
#define ENV_OBS_SHAPE 3
#define ENV_CONTINUOUS 1 // torque
#define ENV_MAX_STEPS 200
#define ENV_PARAMS(P)                      \
    P(float, gravity, 10, 0, 100, "m/s^2") \
    P(float, mass, 1, 0.01, 100, "kg")     \
    P(float, length, 1, 0.01, 100, "m")
DECLARE_PARAMS();

#define DT 0.05f
#define MAX_SPIN 8.0f
#define MAX_TORQUE 2.0f

typedef struct {
    float angle, spin; // the angle is 0 upright, and stays from -pi to pi
} State;

ENV_FN void reset(State *rod, const Params *params, Rng *rng) {
    rod->angle = pf_uniform(rng, -PF_PI, PF_PI);
    rod->spin = pf_uniform(rng, -1.0f, 1.0f);
}

ENV_FN Outcome step(State *rod, const Params *params, const float *action, Rng *rng) {
    float torque = pf_clamp(action[0], -MAX_TORQUE, MAX_TORQUE);
    float cost = pf_square(rod->angle) + 0.1f * pf_square(rod->spin) + 0.001f * pf_square(torque);
    float falling = 1.5f * params->gravity / params->length * pf_sin(rod->angle);
    float driven = 3.0f / (params->mass * pf_square(params->length)) * torque;
    rod->spin = pf_clamp(rod->spin + DT * (falling + driven), -MAX_SPIN, MAX_SPIN);
    rod->angle = pf_wrap_angle(rod->angle + DT * rod->spin);
    return (Outcome){.reward = -cost, .terminated = false};
}

ENV_FN void observe(const State *rod, const Params *params, float *obs) {
    obs[0] = pf_cos(rod->angle);
    obs[1] = pf_sin(rod->angle);
    obs[2] = rod->spin;
}

ENV_FN Range observation_range(const Params *params, int index) {
    return index < 2 ? pf_range(-1.0f, 1.0f) : pf_range(-MAX_SPIN, MAX_SPIN);
}

ENV_FN Range action_range(const Params *params, int index) {
    return pf_range(-MAX_TORQUE, MAX_TORQUE);
}

#define ENV_HAS_DRAW
#define ENV_FPS 20
#define ENV_KEYS "left=2 none=0 right=-2"

ENV_FN void draw(const State *rod, const Params *params, Canvas *canvas) {
    pf_view(canvas, -1.35f, 1.35f, 1.35f, -1.35f);
    Point pivot = pf_point(0, 0), tip = pf_along(pivot, PF_PI / 2 + rod->angle, 1);
    pf_ring(canvas, pivot, 1, 0.03f, PF_PANEL);
    pf_ring(canvas, pf_point(0, 1), 0.18f, 0.025f, PF_GOLD);
    pf_line(canvas, pivot, tip, 0.1f, PF_TEAL);
    pf_disc(canvas, tip, 0.13f, PF_TEAL);
    pf_disc(canvas, pivot, 0.08f, PF_WHITE);
}
