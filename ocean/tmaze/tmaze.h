// Remember a cue along a corridor, and turn the way it said at the junction.
//
// Only an episode's first observation shows the cue. A turn at the junction ends the episode, with
// +1 if it is the right one and 0 if not, so a policy without memory averages 0.5 at best. A turn
// in the corridor, or a step forward at the junction, meets a wall and changes nothing.
#include "env.h"

#define ENV_LAYOUT LANES
#define ENV_OBS_SHAPE 2 // the cue (-1 left, 1 right, 0 not shown), and 1 at the junction
#define ENV_ACTIONS 3   // turn left, forward, turn right
#define ENV_MAX_STEPS 200
#define ENV_PARAMS(P) P(int, length, 10, 1, 1000, "steps from the start to the junction")
DECLARE_PARAMS();

typedef struct {
    int cue, cue_shown;
    int to_go; // steps to the junction
} State;

ENV_FN void reset(State *maze, const Params *params, Rng *rng) {
    maze->cue = 2 * pf_below(rng, 2) - 1;
    maze->cue_shown = true;
    maze->to_go = params->length;
}

ENV_FN Outcome step(State *maze, const Params *params, int action, Rng *rng) {
    int turn = action - 1;
    bool leaves = (maze->to_go == 0) & (turn != 0);
    maze->to_go -= (maze->to_go > 0) & (turn == 0);
    maze->cue_shown = false;
    return (Outcome){.reward = leaves & (turn == maze->cue) ? 1.0f : 0.0f, .terminated = leaves};
}

ENV_FN void observe(const State *maze, const Params *params, float *obs) {
    obs[0] = (float)(maze->cue * maze->cue_shown);
    obs[1] = maze->to_go == 0 ? 1.0f : 0.0f;
}

ENV_FN Range observation_range(const Params *params, int index) {
    return pf_range(index == 0 ? -1.0f : 0.0f, 1.0f);
}

#define ENV_HAS_DRAW
#define ENV_FPS 6
#define ENV_KEYS "left=0 up=1 right=2"

// It shows no more than the agent sees of the cue, so that a person can play too.
ENV_FN void draw(const State *maze, const Params *params, Canvas *canvas) {
    float half = 0.5f * params->length + 1.2f;
    pf_view(canvas, -half, -1.2f, half, params->length + 1.2f);
    for (int y = 0; y <= params->length; y++)
        pf_box(canvas, pf_point(0, y), 0.92f, 0.92f, 0.12f, PF_SLATE);
    for (int side = -1; side <= 1; side += 2) {
        pf_box(canvas, pf_point(side, 0), 0.92f, 0.92f, 0.12f, PF_SLATE);
        pf_ring(canvas, pf_point(side, 0), 0.26f, 0.09f, PF_GOLD);
    }
    float y = maze->to_go, cue = maze->cue;
    pf_disc(canvas, pf_point(0, y), 0.36f, PF_TEAL);
    if (!maze->cue_shown) return;
    pf_line(canvas, pf_point(0.9f * cue, y), pf_point(1.6f * cue, y), 0.2f, PF_GOLD);
    pf_triangle(canvas, pf_point(1.5f * cue, y - 0.4f), pf_point(1.5f * cue, y + 0.4f),
                pf_point(2.15f * cue, y), PF_GOLD);
}
