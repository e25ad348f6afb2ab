// Walk to a target on an 11 x 11 grid without falling off the edge.
//
// The agent and the target start on two different random cells. Reaching the target gives +1 and
// stepping off the grid gives -1; either ends the episode. An agent that fell is seen where it
// last stood.
#include "env.h"

#define SIDE 11
#define CELLS (SIDE * SIDE)

#define ENV_LAYOUT RECORDS
// 0 for the agent, 1 for an empty cell, 2 for the target
#define ENV_OBS_SHAPE SIDE, SIDE
#define ENV_OBS_BYTES
#define ENV_ACTIONS 4 // up, right, down, left
#define ENV_MAX_STEPS 40
#define ENV_PARAMS(P)
DECLARE_PARAMS();

enum { AGENT, EMPTY, TARGET };

typedef struct {
    int x, y;
    int target; // y * SIDE + x
} State;

ENV_FN void reset(State *grid, const Params *params, Rng *rng) {
    int start = pf_below(rng, CELLS);
    grid->x = start % SIDE;
    grid->y = start / SIDE;
    grid->target = pf_below(rng, CELLS - 1);
    grid->target += grid->target >= start;
}

ENV_FN Outcome step(State *grid, const Params *params, int action, Rng *rng) {
    int x = grid->x + pf_step_x(action), y = grid->y + pf_step_y(action);
    if (x < 0 || x >= SIDE || y < 0 || y >= SIDE)
        return (Outcome){.reward = -1.0f, .terminated = true};
    grid->x = x;
    grid->y = y;
    bool arrived = y * SIDE + x == grid->target;
    return (Outcome){.reward = arrived ? 1.0f : 0.0f, .terminated = arrived};
}

ENV_FN void observe(const State *grid, const Params *params, uint8_t *obs) {
    pf_fill(obs, EMPTY, CELLS);
    obs[grid->target] = TARGET;
    obs[grid->y * SIDE + grid->x] = AGENT;
}

ENV_FN Range observation_range(const Params *params, int index) { return pf_range(AGENT, TARGET); }

#define ENV_HAS_DRAW
#define ENV_FPS 8
#define ENV_KEYS "up=0 right=1 down=2 left=3"

ENV_FN void draw(const State *grid, const Params *params, Canvas *canvas) {
    pf_view(canvas, -0.8f, -0.8f, SIDE - 0.2f, SIDE - 0.2f);
    for (int cell = 0; cell < CELLS; cell++)
        pf_box(canvas, pf_point(cell % SIDE, cell / SIDE), 0.92f, 0.92f, 0.12f, PF_PANEL);
    Point target = pf_point(grid->target % SIDE, grid->target / SIDE);
    pf_ring(canvas, target, 0.32f, 0.09f, PF_GOLD);
    pf_disc(canvas, target, 0.14f, PF_GOLD);
    pf_box(canvas, pf_point(grid->x, grid->y), 0.76f, 0.76f, 0.2f, PF_TEAL);
}
