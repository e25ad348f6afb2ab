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
