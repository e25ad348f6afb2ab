// Pong against a scripted opponent: be the first to 11 points.
//
// The agent has the right paddle. A point gives +1 when won and -1 when lost. The further from its
// middle a paddle meets the ball, the steeper the ball leaves; each hit also speeds it up and bends
// it a little at random. The ball is served from the middle towards whoever lost the last point.
// The opponent follows an approaching ball as fast as it can, and otherwise returns to the middle.
#include "env.h"

#define ENV_LAYOUT LANES
// the ball's x, y, vx and vy, the y of each paddle, and the shares of `points` won and lost
#define ENV_OBS_SHAPE 8
#define ENV_ACTIONS 3 // down, stay, up
#define ENV_MAX_STEPS 10000
#define ENV_PARAMS(P)                                                       \
    P(int, points, 11, 1, 99, "that win the game")                          \
    P(float, paddle_length, 0.24, 0.02, 1, "the court is 2 long, 1.5 wide") \
    P(float, paddle_speed, 0.04, 0, 1, "the agent's, a step")               \
    P(float, opponent_speed, 0.03, 0, 1, "a step")
DECLARE_PARAMS();

// The ball's centre stays from -END to END along the court, and from -SIDE to SIDE across it.
#define END 1.0f
#define SIDE 0.75f
#define BALL_RADIUS 0.025f
#define SERVE_SPEED 0.04f // along the court, a step
#define MAX_SPEED 0.08f
#define SPEED_UP 1.05f
#define MAX_BEND 0.1f // of the ball's slope

typedef struct {
    float x, y, vx, vy;     // the ball's
    float paddle, opponent; // the y of their middles
    int won, lost;          // points
} State;

// `luck` is from -1 to 1.
ENV_FN void serve(State *game, float direction, float luck) {
    game->x = game->y = 0.0f;
    game->vx = direction * SERVE_SPEED;
    game->vy = 0.5f * luck * SERVE_SPEED;
}

ENV_FN void reset(State *game, const Params *params, Rng *rng) {
    float direction = pf_below(rng, 2) ? 1.0f : -1.0f;
    serve(game, direction, pf_uniform(rng, -1.0f, 1.0f));
}

ENV_FN float slid(float paddle, float distance, const Params *params) {
    float limit = SIDE - 0.5f * params->paddle_length;
    return pf_clamp(paddle + distance, -limit, limit);
}

ENV_FN Outcome step(State *game, const Params *params, int action, Rng *rng) {
    float luck = pf_uniform(rng, -1.0f, 1.0f); // drawn on every step, so that the loop vectorises
    float chase = (game->vx < 0.0f ? game->y : 0.0f) - game->opponent;
    chase = pf_clamp(chase, -params->opponent_speed, params->opponent_speed);
    game->opponent = slid(game->opponent, chase, params);
    game->paddle = slid(game->paddle, (float)(action - 1) * params->paddle_speed, params);

    game->x += game->vx;
    game->y += game->vy;
    if (pf_abs(game->y) > SIDE) {
        game->y = (game->y > 0.0f ? 2 * SIDE : -2 * SIDE) - game->y;
        game->vy = -game->vy;
    }

    float end = game->x > 0.0f ? 1.0f : -1.0f;
    float reach = 0.5f * params->paddle_length + BALL_RADIUS;
    float offset = (game->y - (end > 0.0f ? game->paddle : game->opponent)) / reach;
    bool arrived = pf_abs(game->x) > END, in_reach = pf_abs(offset) <= 1.0f;
    if (arrived & in_reach) {
        float speed = pf_min(pf_abs(game->vx) * SPEED_UP, MAX_SPEED);
        game->x = 2 * END * end - game->x;
        game->vx = -end * speed;
        game->vy = speed * (offset + MAX_BEND * luck);
    }
    float point = arrived & !in_reach ? -end : 0.0f;
    if (point != 0.0f) serve(game, end, luck);
    game->won += point > 0.0f;
    game->lost += point < 0.0f;
    bool over = (game->won >= params->points) | (game->lost >= params->points);
    return (Outcome){.reward = point, .terminated = over};
}

ENV_FN void observe(const State *game, const Params *params, float *obs) {
    obs[0] = game->x;
    obs[1] = game->y;
    obs[2] = game->vx * (1.0f / MAX_SPEED);
    obs[3] = game->vy * (1.0f / MAX_SPEED);
    obs[4] = game->paddle;
    obs[5] = game->opponent;
    obs[6] = pf_min((float)game->won / (float)params->points, 1.0f);
    obs[7] = pf_min((float)game->lost / (float)params->points, 1.0f);
}

ENV_FN Range observation_range(const Params *params, int index) {
    const float limits[] = {END, SIDE, 1.0f, 1.0f + 2 * MAX_BEND, SIDE, SIDE};
    return index < 6 ? pf_range(-limits[index], limits[index]) : pf_range(0.0f, 1.0f);
}

#define ENV_HAS_DRAW
#define ENV_FPS 25
#define ENV_KEYS "down=0 none=1 up=2"

ENV_FN void draw(const State *game, const Params *params, Canvas *canvas) {
    pf_view(canvas, -1.15f, 0.85f, 1.15f, -0.85f);
    pf_box(canvas, pf_point(0, 0), 2.22f, 2 * (SIDE + BALL_RADIUS), 0.04f, PF_PANEL);
    for (int dash = -7; dash <= 7; dash++)
        pf_box(canvas, pf_point(0, 0.1f * dash), 0.012f, 0.05f, 0, PF_SLATE);
    pf_number(canvas, pf_point(-0.25f, 0.58f), 0.16f, game->lost, PF_CORAL);
    pf_number(canvas, pf_point(0.25f, 0.58f), 0.16f, game->won, PF_TEAL);
    pf_box(canvas, pf_point(-1.045f, game->opponent), 0.04f, params->paddle_length, 1, PF_CORAL);
    pf_box(canvas, pf_point(1.045f, game->paddle), 0.04f, params->paddle_length, 1, PF_TEAL);
    pf_disc(canvas, pf_point(game->x, game->y), BALL_RADIUS, PF_WHITE);
}
