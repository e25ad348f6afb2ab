// Draws one shape, chosen and placed by its parameters, in white on a picture of 512 x 256 units.
#include "env.h"

#define ENV_LAYOUT RECORDS
#define ENV_OBS_SHAPE 1
#define ENV_ACTIONS 2
#define ENV_MAX_STEPS 10
#define ENV_PARAMS(P)                                \
    P(int, shape, 0, 0, 5, "which one")              \
    P(float, x, 200.3, -1e30, 1e30, "of its centre") \
    P(float, size, 60, -1e30, 1e30, "")              \
    P(float, opacity, 1, 0, 1, "")                   \
    P(float, width, 512, -1e30, 1e30, "of the view") \
    P(float, divisor, 1, 0, 1, "of x and size; 0 gives infinity or NaN")
DECLARE_PARAMS();

typedef struct {
    int unused;
} State;

ENV_FN void reset(State *state, const Params *params, Rng *rng) {}
ENV_FN Outcome step(State *state, const Params *params, int action, Rng *rng) {
    return (Outcome){0.0f, 0};
}
ENV_FN void observe(const State *state, const Params *params, float *obs) { obs[0] = 0.0f; }
ENV_FN Range observation_range(const Params *params, int index) { return pf_range(0, 1); }

#define ENV_HAS_DRAW

ENV_FN void draw(const State *state, const Params *params, Canvas *canvas) {
    pf_view(canvas, 0, 256, params->width, 0);
    Colour white = pf_faded(0xffffff, params->opacity);
    float size = params->size / params->divisor;
    Point at = pf_point(params->x / params->divisor, 100);
    if (params->shape == 0) pf_box(canvas, at, 2 * size, size, 0, white);
    if (params->shape == 1) pf_disc(canvas, at, size, white);
    if (params->shape == 2) pf_ring(canvas, at, size, 10, white);
    if (params->shape == 3)
        pf_line(canvas, pf_along(at, 1, -size), pf_along(at, 1, size), 10, white);
    if (params->shape == 4)
        pf_triangle(canvas, pf_along(at, 0, size), pf_along(at, 2 * PF_PI / 3, size),
                    pf_along(at, -2 * PF_PI / 3, size), white);
    if (params->shape == 5) pf_number(canvas, at, size, -1234567890, white);
}
