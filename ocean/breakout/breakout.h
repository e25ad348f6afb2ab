// Breakout: knock down a wall of 108 bricks with a ball and a paddle.
//
// A brick gives +1 and turns the ball back. A ball that passes the paddle gives -1, and the next
// falls from below the wall; the game ends with the last ball or the last brick. The further from
// its middle the paddle meets the ball, the more sideways the ball leaves. Each hit on the paddle
// speeds the ball up, and once it has touched the ceiling the paddle is half as wide. A new ball
// undoes both.
#include "env.h"

#define COLUMNS 18
#define ROWS 6
#define BRICKS (ROWS * COLUMNS)

#define ENV_LAYOUT RECORDS
// the ball's x from the paddle, its vx, vy, x, y and speed; the paddle's x and whether it has
// narrowed; the shares of balls and of bricks left; and 1 for each brick that stands
#define ENV_OBS_SHAPE 10 + BRICKS
#define ENV_ACTIONS 3 // left, stay, right
#define ENV_MAX_STEPS 10000
#define ENV_PARAMS(P)                                             \
    P(int, balls, 5, 1, 99, "in a game")                          \
    P(float, paddle_width, 3, 0.2, 18, "at the start, in bricks") \
    P(float, paddle_speed, 0.6, 0, 18, "bricks a step")
DECLARE_PARAMS();

// The unit is a brick's width, and y grows downwards from the ceiling. The ball is a point.
#define WIDTH ((float)COLUMNS)
#define BRICK_HEIGHT 0.625f
#define WALL_TOP 2.5f
#define PADDLE_Y 16.0f
#define SERVE_Y 7.0f
#define SERVE_SPEED 0.35f
#define MAX_SPEED 0.6f // below BRICK_HEIGHT, so that the ball cannot skip a row
#define SPEED_UP 0.02f
#define MAX_ANGLE 1.05f // from the vertical, off the paddle's end
#define GRACE 0.2f      // how far past its end the paddle still reaches the ball

typedef struct {
    float x, y, vx, vy, speed; // the ball's
    float paddle;              // the x of its middle
    int narrowed;
    int balls_lost, bricks_left;
    int bricks[ROWS]; // from the top; a bit for each that stands, the leftmost lowest
} State;

ENV_FN void launch(State *game, float angle, float vertical) {
    game->vx = game->speed * pf_sin(angle);
    game->vy = game->speed * pf_cos(angle) * vertical;
}

ENV_FN void serve(State *game, Rng *rng) {
    game->x = pf_uniform(rng, 0.25f * WIDTH, 0.75f * WIDTH);
    game->y = SERVE_Y;
    game->speed = SERVE_SPEED;
    game->narrowed = false;
    launch(game, pf_uniform(rng, -0.6f, 0.6f), 1.0f);
}

ENV_FN void reset(State *game, const Params *params, Rng *rng) {
    for (int row = 0; row < ROWS; row++) game->bricks[row] = (1 << COLUMNS) - 1;
    game->bricks_left = BRICKS;
    game->paddle = 0.5f * WIDTH;
    serve(game, rng);
}

ENV_FN float half_paddle(const State *game, const Params *params) {
    return params->paddle_width * (game->narrowed ? 0.25f : 0.5f);
}

// Whether the ball bounces rather than move to (x, y). A brick that is there breaks.
ENV_FN bool strikes(State *game, float x, float y) {
    if (x < 0.0f || x >= WIDTH || y < 0.0f) return true;
    if (y < WALL_TOP || y >= WALL_TOP + ROWS * BRICK_HEIGHT) return false;
    int *row = &game->bricks[(int)((y - WALL_TOP) / BRICK_HEIGHT)], brick = 1 << (int)x;
    if (!(*row & brick)) return false;
    *row ^= brick;
    game->bricks_left--;
    return true;
}

ENV_FN Outcome step(State *game, const Params *params, int action, Rng *rng) {
    float half = half_paddle(game, params);
    game->paddle += (float)(action - 1) * params->paddle_speed;
    game->paddle = pf_clamp(game->paddle, half, WIDTH - half);

    int bricks_before = game->bricks_left;
    if (strikes(game, game->x + game->vx, game->y))
        game->vx = -game->vx;
    else
        game->x += game->vx;
    game->narrowed |= game->y + game->vy < 0.0f;
    if (strikes(game, game->x, game->y + game->vy))
        game->vy = -game->vy;
    else
        game->y += game->vy;
    float reward = (float)(bricks_before - game->bricks_left);

    if (game->y >= PADDLE_Y) {
        float offset = (game->x - game->paddle) / (half + GRACE);
        if (pf_abs(offset) <= 1.0f) {
            game->y = 2 * PADDLE_Y - game->y;
            game->speed = pf_min(game->speed + SPEED_UP, MAX_SPEED);
            launch(game, offset * MAX_ANGLE, -1.0f);
        } else {
            reward -= 1.0f;
            game->balls_lost++;
            serve(game, rng);
        }
    }
    bool over = game->bricks_left == 0 || game->balls_lost >= params->balls;
    return (Outcome){.reward = reward, .terminated = over};
}

ENV_FN void observe(const State *game, const Params *params, float *obs) {
    obs[0] = (game->x - game->paddle) * (1.0f / WIDTH);
    obs[1] = game->vx;
    obs[2] = game->vy;
    obs[3] = game->x * (1.0f / WIDTH);
    obs[4] = game->y * (1.0f / PADDLE_Y);
    obs[5] = game->speed;
    obs[6] = game->paddle * (1.0f / WIDTH);
    obs[7] = (float)game->narrowed;
    obs[8] = pf_max(1.0f - (float)game->balls_lost / (float)params->balls, 0.0f);
    obs[9] = (float)game->bricks_left / BRICKS;
    for (int row = 0; row < ROWS; row++) {
        int bricks = game->bricks[row];
        for (int column = 0; column < COLUMNS; column++)
            obs[10 + row * COLUMNS + column] = (float)(bricks >> column & 1);
    }
}

ENV_FN Range observation_range(const Params *params, int index) {
    return pf_range(index < 3 ? -1.0f : 0.0f, 1.0f);
}

#define ENV_HAS_DRAW
#define ENV_FPS 25
#define ENV_KEYS "left=0 none=1 right=2"

ENV_FN void draw(const State *game, const Params *params, Canvas *canvas) {
    const Colour colours[ROWS] = {PF_CORAL, PF_ORANGE, PF_GOLD, PF_GREEN, PF_TEAL, PF_BLUE};
    pf_view(canvas, -0.6f, -1.9f, WIDTH + 0.6f, 17.3f);
    pf_box(canvas, pf_point(WIDTH / 2, 8.35f), WIDTH + 0.4f, 17.1f, 0.3f, PF_PANEL);
    pf_number(canvas, pf_point(1, -1.05f), 0.7f, BRICKS - game->bricks_left, PF_WHITE);
    for (int ball = 0; ball < params->balls - game->balls_lost && ball < 20; ball++)
        pf_disc(canvas, pf_point(WIDTH - 0.3f - 0.7f * ball, -1.05f), 0.22f, PF_WHITE);
    for (int brick = 0; brick < BRICKS; brick++) {
        int row = brick / COLUMNS;
        Point centre = pf_point(brick % COLUMNS + 0.5f, WALL_TOP + (row + 0.5f) * BRICK_HEIGHT);
        if (game->bricks[row] >> brick % COLUMNS & 1)
            pf_box(canvas, centre, 0.9f, 0.525f, 0.1f, colours[row]);
    }
    pf_box(canvas, pf_point(game->paddle, PADDLE_Y + 0.42f), 2 * half_paddle(game, params), 0.4f, 1,
           PF_TEAL);
    pf_disc(canvas, pf_point(game->x, game->y), 0.22f, PF_WHITE);
}
