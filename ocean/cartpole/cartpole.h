// Balance a pole on a cart by pushing the cart left or right.
// Follows Gymnasium's CartPole-v1.
//
// Every step gives +1. It ends when the pole leans 12 degrees or the cart strays 2.4 m.
#include "env.h"

#define ENV_LAYOUT LANES
// the cart's position and velocity, and the pole's angle and spin
#define ENV_OBS_SHAPE 4
#define ENV_ACTIONS 2 // push left, push right
#define ENV_MAX_STEPS 500
#define ENV_PARAMS(P)                                                             \
    P(float, gravity, 9.8, 0, 100, "m/s^2")                                       \
    P(float, cart_mass, 1, 0.1, 100, "kg")                                        \
    P(float, pole_mass, 0.1, 0, 10, "kg")                                         \
    P(float, half_length, 0.5, 0.1, 10, "from the hinge to the pole's middle, m") \
    P(float, force, 10, 0, 100, "of a push, N")
DECLARE_PARAMS();

#define DT 0.02f
#define MAX_POSITION 2.4f
#define MAX_ANGLE 0.20943951f // 12 degrees

typedef struct {
    float position, velocity, angle, spin;
} State;

ENV_FN void reset(State *cart, const Params *params, Rng *rng) {
    cart->position = pf_uniform(rng, -0.05f, 0.05f);
    cart->velocity = pf_uniform(rng, -0.05f, 0.05f);
    cart->angle = pf_uniform(rng, -0.05f, 0.05f);
    cart->spin = pf_uniform(rng, -0.05f, 0.05f);
}

ENV_FN Outcome step(State *cart, const Params *params, int action, Rng *rng) {
    float per_mass = 1.0f / (params->cart_mass + params->pole_mass);
    float pole_share = params->pole_mass * per_mass;
    float lever = pole_share * params->half_length;
    float sine = pf_small_sin(cart->angle), cosine = pf_small_cos(cart->angle); // it has not fallen

    float push = params->force * per_mass;
    float drive = (action == 1 ? push : -push) + lever * pf_square(cart->spin) * sine;
    float inertia = params->half_length * (4.0f / 3.0f) - lever * pf_square(cosine);
    float spin_rate = (params->gravity * sine - cosine * drive) / inertia;

    cart->position += DT * cart->velocity;
    cart->velocity += DT * (drive - lever * spin_rate * cosine);
    cart->angle += DT * cart->spin;
    cart->spin += DT * spin_rate;
    bool fell = (pf_abs(cart->position) > MAX_POSITION) | (pf_abs(cart->angle) > MAX_ANGLE);
    return (Outcome){.reward = 1.0f, .terminated = fell};
}

ENV_FN void observe(const State *cart, const Params *params, float *obs) {
    obs[0] = cart->position;
    obs[1] = cart->velocity;
    obs[2] = cart->angle;
    obs[3] = cart->spin;
}

ENV_FN Range observation_range(const Params *params, int index) {
    const float limits[] = {2 * MAX_POSITION, PF_INFINITY, 2 * MAX_ANGLE, PF_INFINITY};
    return pf_range(-limits[index], limits[index]);
}

#define ENV_HAS_DRAW
#define ENV_FPS 50
#define ENV_KEYS "left=0 right=1 none=same"

ENV_FN void draw(const State *cart, const Params *params, Canvas *canvas) {
    pf_view(canvas, -2.9f, 2.0f, 2.9f, -0.9f);
    pf_box(canvas, pf_point(0, -0.65f), 6, 0.6f, 0, PF_PANEL);
    pf_line(canvas, pf_point(-MAX_POSITION, -0.35f), pf_point(MAX_POSITION, -0.35f), 0.05f,
            PF_SLATE);
    Point hinge = pf_point(cart->position, 0.05f);
    pf_box(canvas, pf_point(hinge.x, -0.08f), 0.8f, 0.34f, 0.07f, PF_TEAL);
    for (int side = -1; side <= 1; side += 2) {
        pf_disc(canvas, pf_point(hinge.x + 0.24f * side, -0.24f), 0.1f, PF_WHITE);
        pf_disc(canvas, pf_point(MAX_POSITION * side, -0.35f), 0.06f, PF_CORAL);
    }
    float length = 3 * params->half_length; // half as long again, to show small angles
    pf_line(canvas, hinge, pf_along(hinge, PF_PI / 2 - cart->angle, length), 0.1f, PF_GOLD);
    pf_disc(canvas, hinge, 0.07f, PF_WHITE);
}
