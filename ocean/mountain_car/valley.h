// The car and the valley that both Mountain Car envs share. Params must have `gravity`.
#pragma once

#define LEFT_WALL -1.2f
#define RIGHT_WALL 0.6f
#define MAX_SPEED 0.07f

typedef struct {
    float position, velocity;
} State;

ENV_FN void reset(State *car, const Params *params, Rng *rng) {
    car->position = pf_uniform(rng, -0.6f, -0.4f);
    car->velocity = 0.0f;
}

// Moves the car for one step, and returns whether it has reached `goal`.
ENV_FN bool drive(State *car, const Params *params, float push, float goal) {
    float pull = params->gravity * pf_cos(3.0f * car->position);
    car->velocity = pf_clamp(car->velocity + (push - pull), -MAX_SPEED, MAX_SPEED);
    car->position = pf_clamp(car->position + car->velocity, LEFT_WALL, RIGHT_WALL);
    if (car->position == LEFT_WALL) car->velocity = pf_max(car->velocity, 0.0f);
    return (car->position >= goal) & (car->velocity >= 0.0f);
}

ENV_FN void observe(const State *car, const Params *params, float *obs) {
    obs[0] = car->position;
    obs[1] = car->velocity;
}

ENV_FN Range observation_range(const Params *params, int index) {
    return index == 0 ? pf_range(LEFT_WALL, RIGHT_WALL) : pf_range(-MAX_SPEED, MAX_SPEED);
}

ENV_FN Point road(float position) { return pf_point(position, 0.3f * pf_sin(3.0f * position)); }

ENV_FN void draw_valley(const State *car, float goal, Canvas *canvas) {
    pf_view(canvas, LEFT_WALL - 0.1f, 0.65f, RIGHT_WALL + 0.1f, -0.5f);
    for (int i = -40; i <= 360; i++) { // the ground, as thin posts
        Point top = road(LEFT_WALL + 0.006f * i);
        pf_line(canvas, top, pf_point(top.x, -0.6f), 0.012f, PF_PANEL);
    }
    for (int i = -5; i < 95; i++)
        pf_line(canvas, road(LEFT_WALL + 0.02f * i), road(LEFT_WALL + 0.02f * (i + 1)), 0.016f,
                PF_SLATE);
    Point flag = pf_along(road(goal), PF_PI / 2, 0.22f);
    pf_triangle(canvas, flag, pf_point(goal, flag.y - 0.09f),
                pf_point(goal + 0.12f, flag.y - 0.045f), PF_GOLD);
    pf_line(canvas, road(goal), flag, 0.012f, PF_WHITE);
    float slope = 0.75f * pf_cos(3.0f * car->position); // near enough the road's angle
    Point axle = pf_along(road(car->position), slope + PF_PI / 2, 0.032f);
    Point body = pf_along(axle, slope + PF_PI / 2, 0.03f);
    pf_disc(canvas, pf_along(body, slope + PF_PI / 2, 0.02f), 0.04f, PF_TEAL);
    pf_line(canvas, pf_along(body, slope, -0.055f), pf_along(body, slope, 0.055f), 0.056f, PF_TEAL);
    pf_disc(canvas, pf_along(axle, slope, -0.045f), 0.023f, PF_WHITE);
    pf_disc(canvas, pf_along(axle, slope, 0.045f), 0.023f, PF_WHITE);
}
