// Swing the tip of a two-link arm above a line, with a motor at the elbow alone.
// Follows Gymnasium's Acrobot-v1: each link is 1 m and 1 kg, with a moment of inertia of 1.
//
// Every step gives -1, but for the one that ends it with the tip above the line.
#include "env.h"

#define ENV_LAYOUT LANES
// the cosine and sine of each joint's angle, and their spins
#define ENV_OBS_SHAPE 6
#define ENV_ACTIONS 3 // torque backwards, none, forwards
#define ENV_MAX_STEPS 500
#define ENV_PARAMS(P)                      \
    P(float, gravity, 9.8, 0, 20, "m/s^2") \
    P(float, torque, 1, 0, 5, "of the motor, N m")
DECLARE_PARAMS();

#define DT 0.2f
#define MAX_SHOULDER_SPIN (4 * PF_PI)
#define MAX_ELBOW_SPIN (9 * PF_PI)

typedef struct {
    float shoulder, elbow; // 0 when hanging straight down
    float shoulder_spin, elbow_spin;
} State;

ENV_FN void reset(State *arm, const Params *params, Rng *rng) {
    arm->shoulder = pf_uniform(rng, -0.1f, 0.1f);
    arm->elbow = pf_uniform(rng, -0.1f, 0.1f);
    arm->shoulder_spin = pf_uniform(rng, -0.1f, 0.1f);
    arm->elbow_spin = pf_uniform(rng, -0.1f, 0.1f);
}

// The time derivative of each field.
ENV_FN State rates(State arm, float torque, float gravity) {
    float sine = pf_sin(arm.elbow), cosine = pf_cos(arm.elbow);
    float inertia = 3.5f + cosine, coupling = 1.25f + 0.5f * cosine, lower_inertia = 1.25f;
    float lower_weight = 0.5f * gravity * pf_sin(arm.shoulder + arm.elbow);
    float upper_load = lower_weight + 1.5f * gravity * pf_sin(arm.shoulder) -
                       sine * arm.elbow_spin * (0.5f * arm.elbow_spin + arm.shoulder_spin);
    float lower_drive = torque - lower_weight - 0.5f * sine * pf_square(arm.shoulder_spin);
    float per_determinant = 1.0f / (inertia * lower_inertia - pf_square(coupling));
    return (State){arm.shoulder_spin, arm.elbow_spin,
                   -(lower_inertia * upper_load + coupling * lower_drive) * per_determinant,
                   (coupling * upper_load + inertia * lower_drive) * per_determinant};
}

ENV_FN State moved(State arm, State rate, float time) {
    return (State){arm.shoulder + time * rate.shoulder, arm.elbow + time * rate.elbow,
                   arm.shoulder_spin + time * rate.shoulder_spin,
                   arm.elbow_spin + time * rate.elbow_spin};
}

ENV_FN Outcome step(State *arm, const Params *params, int action, Rng *rng) {
    float torque = (float)(action - 1) * params->torque;
    // One step of fourth-order Runge-Kutta.
    State k1 = rates(*arm, torque, params->gravity);
    State k2 = rates(moved(*arm, k1, DT / 2), torque, params->gravity);
    State k3 = rates(moved(*arm, k2, DT / 2), torque, params->gravity);
    State k4 = rates(moved(*arm, k3, DT), torque, params->gravity);
    State next = moved(*arm, moved(moved(k1, k4, 1.0f), moved(k2, k3, 1.0f), 2.0f), DT / 6);

    arm->shoulder = pf_wrap_angle(next.shoulder);
    arm->elbow = pf_wrap_angle(next.elbow);
    arm->shoulder_spin = pf_clamp(next.shoulder_spin, -MAX_SHOULDER_SPIN, MAX_SHOULDER_SPIN);
    arm->elbow_spin = pf_clamp(next.elbow_spin, -MAX_ELBOW_SPIN, MAX_ELBOW_SPIN);
    bool high = -pf_cos(arm->shoulder) - pf_cos(arm->shoulder + arm->elbow) > 1.0f;
    return (Outcome){.reward = high ? 0.0f : -1.0f, .terminated = high};
}

ENV_FN void observe(const State *arm, const Params *params, float *obs) {
    obs[0] = pf_cos(arm->shoulder);
    obs[1] = pf_sin(arm->shoulder);
    obs[2] = pf_cos(arm->elbow);
    obs[3] = pf_sin(arm->elbow);
    obs[4] = arm->shoulder_spin;
    obs[5] = arm->elbow_spin;
}

ENV_FN Range observation_range(const Params *params, int index) {
    const float limits[] = {1.0f, 1.0f, 1.0f, 1.0f, MAX_SHOULDER_SPIN, MAX_ELBOW_SPIN};
    return pf_range(-limits[index], limits[index]);
}

#define ENV_HAS_DRAW
#define ENV_FPS 15
#define ENV_KEYS "left=0 none=1 right=2"

ENV_FN void draw(const State *arm, const Params *params, Canvas *canvas) {
    pf_view(canvas, -2.3f, 2.3f, 2.3f, -2.3f);
    pf_box(canvas, pf_point(0, 2), 5, 2, 0, PF_PANEL);
    pf_line(canvas, pf_point(-2.3f, 1), pf_point(2.3f, 1), 0.025f, PF_GOLD);
    Point shoulder = pf_point(0, 0), elbow = pf_along(shoulder, arm->shoulder - PF_PI / 2, 1);
    Point tip = pf_along(elbow, arm->shoulder + arm->elbow - PF_PI / 2, 1);
    pf_line(canvas, shoulder, elbow, 0.17f, PF_BLUE);
    pf_line(canvas, elbow, tip, 0.17f, PF_TEAL);
    pf_disc(canvas, shoulder, 0.11f, PF_WHITE);
    pf_disc(canvas, elbow, 0.13f, PF_CORAL);
    pf_disc(canvas, tip, 0.11f, PF_GOLD);
}
