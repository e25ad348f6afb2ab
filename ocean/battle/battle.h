// Two armies of 64 fight on a grid, each soldier an agent that sees only what is near.
//
// A soldier moves to a free cell, strikes a cell beside it, or waits. Moves come first, one at a
// time from a random soldier. Then all strikes land at once, on any enemy who is there by now, and
// take one health each. A hit gives +0.25. A soldier with no health left dies, for -1, and its
// agent is absent until the next battle. When one army is gone, the other's survivors get +1.
//
// The first half of the agents are the first army. With `rush`, a script plays the second.
#include "env.h"

#define VIEW 7

#define ENV_LAYOUT RECORDS
#define ENV_AGENTS (params->rush ? ARMY : 2 * ARMY)
// three 7 x 7 views around the soldier: its own army's health, the enemy's, and walls; then, for
// the middle of each of the two armies, whether it lies up, right, down and left
#define ENV_OBS_SHAPE (3 * VIEW * VIEW + 8)
#define ENV_OBS_BYTES
#define ENV_ACTIONS 9 // move up, right, down or left; strike in one of those directions; wait
#define ENV_MAX_STEPS 200
#define ENV_STATE_BYTES \
    (sizeof(State) + 2 * ARMY * sizeof(Soldier) + 3 * CELLS + 1) // see `observe`
#define ENV_HAS_STATUS
#define ENV_PARAMS(P)                                                           \
    P(Size, ranks, 4, 1, 16, "an army's depth, in soldiers")                    \
    P(Size, files, 16, 1, 64, "an army's breadth, in soldiers")                 \
    P(Size, gap, 16, 0, 256, "cells between the armies at the start")           \
    P(Size, rush, 0, 0, 1, "1 for a scripted second army, which has no agents") \
    P(int, health, 4, 1, 16, "hits that kill a soldier")
DECLARE_PARAMS();

#define ENV_METRICS(M)                                            \
    M(won, "1 if the first army survived and the second did not") \
    M(lost, "1 if it was the other way round")                    \
    M(survivors, "of the first army")                             \
    M(enemy_survivors, "of the second")
DECLARE_METRICS();

#include "rush.h"

// Each soldier starts somewhere in a square of four cells. A coin gives the armies their sides.
ENV_FN void reset(State *field, const Params *params, Rng *rng) {
    uint8_t *walls = plane(field, params, 2);
    pf_fill(walls, 1, CELLS);
    for (int y = 0; y < HEIGHT; y++) pf_fill(walls + cell_at(params, 0, y), 0, WIDTH);
    int on_the_right = pf_below(rng, 2);
    for (int i = 0; i < 2 * ARMY; i++) {
        int side = i >= ARMY, place = i - side * ARMY, corner = pf_below(rng, 4);
        int x = 2 * (place / params->files) + corner / 2,
            y = 2 * (place % params->files) + corner % 2;
        x = side == on_the_right ? WIDTH - 1 - x : x;
        soldiers(field)[i] = (Soldier){x, y, true, WAIT};
        plane(field, params, side)[cell_at(params, x, y)] = (uint8_t)params->health;
    }
    count_armies(field, params);
}

ENV_FN void march(State *field, const Params *params, Soldier *soldier, int side) {
    int from = cell_at(params, soldier->x, soldier->y),
        to = beside(params, soldier, soldier->action);
    int goes = soldier->alive & (soldier->action < STRIKE) & is_free(field, params, to);
    uint8_t *healths = plane(field, params, side), health = healths[from];
    healths[from] = 0;
    healths[goes ? to : from] = health;
    soldier->x += goes * pf_step_x(soldier->action);
    soldier->y += goes * pf_step_y(soldier->action);
}

// Returns whether it hit. Of several strikes on one soldier, those after the fatal one miss. Any
// other action aims at the soldier's own cell, where no enemy is.
ENV_FN bool strike(State *field, const Params *params, const Soldier *soldier, int side) {
    uint8_t *target =
        plane(field, params, 1 - side) + beside(params, soldier, soldier->action - STRIKE);
    bool hits = soldier->alive & (*target > 0);
    *target -= hits;
    return hits;
}

ENV_FN bool step(State *field, const Params *params, const int *actions, Outcome *outcomes,
                 Rng *rng) {
    Soldier *all = soldiers(field);
    const int agents = ENV_AGENTS, count = 2 * ARMY, first = pf_below(rng, count);
    for (int i = 0; i < agents; i++) all[i].action = actions[i];
    for (int i = agents; i < count; i++)
        all[i].action = all[i].alive ? rush(field, params, &all[i]) : (int)WAIT;
    for (int turn = first; turn < first + count; turn++) {
        int i = turn < count ? turn : turn - count;
        march(field, params, &all[i], i >= ARMY);
    }
    for (int turn = first; turn < first + count; turn++) {
        int i = turn < count ? turn : turn - count;
        if (strike(field, params, &all[i], i >= ARMY) && i < agents) outcomes[i].reward = 0.25f;
    }
    for (int i = 0; i < count; i++) {
        if (!all[i].alive || plane(field, params, i >= ARMY)[cell_at(params, all[i].x, all[i].y)])
            continue;
        all[i].alive = false;
        if (i < agents) outcomes[i].reward -= 1.0f;
    }
    count_armies(field, params);
    if (field->armies[0].alive && field->armies[1].alive) return false;
    for (int i = 0; i < agents; i++) outcomes[i].reward += (float)all[i].alive;
    return true;
}

ENV_FN Status status(const State *field, const Params *params, int agent) {
    return soldiers(field)[agent].alive ? ACTING : ABSENT;
}

ENV_FN void observe(const State *field, const Params *params, int agent, uint8_t *obs) {
    const Soldier soldier = soldiers(field)[agent];
    const int side = agent >= ARMY, planes[] = {side, 1 - side, 2};
    const int corner = cell_at(params, soldier.x - BORDER, soldier.y - BORDER);
    // Rows are copied as whole words. The next row, or the directions, cover each one's last byte.
    for (int i = 0; i < 3; i++)
        for (int row = 0; row < VIEW; row++)
            pf_copy(obs + (i * VIEW + row) * VIEW,
                    plane(field, params, planes[i]) + corner + row * STRIDE, VIEW + 1);
    for (int i = 0; i < 2; i++) {
        const Army army = field->armies[planes[i]];
        int x = army.sum_x - army.alive * soldier.x, y = army.sum_y - army.alive * soldier.y;
        uint8_t *lies = obs + 3 * VIEW * VIEW + 4 * i;
        lies[0] = y<-army.alive, lies[1] = x> army.alive;
        lies[2] = y > army.alive, lies[3] = x < -army.alive;
    }
}

ENV_FN Range observation_range(const Params *params, int index) {
    return pf_range(0, index < 2 * VIEW * VIEW ? 16 : 1);
}

ENV_FN void measure(const State *field, const Params *params, Metrics *metrics) {
    int ours = field->armies[0].alive, theirs = field->armies[1].alive;
    metrics->won = (float)(ours && !theirs);
    metrics->lost = (float)(theirs && !ours);
    metrics->survivors = (float)ours;
    metrics->enemy_survivors = (float)theirs;
}

#define ENV_HAS_DRAW
#define ENV_FPS 6
#define ENV_KEYS "up=0 right=1 down=2 left=3 w=4 d=5 s=6 a=7 none=8"

ENV_FN void draw(const State *field, const Params *params, Canvas *canvas) {
    pf_view(canvas, -1, -1, WIDTH, HEIGHT);
    pf_box(canvas, pf_point(0.5f * (WIDTH - 1), 0.5f * (HEIGHT - 1)), WIDTH + 0.3f, HEIGHT + 0.3f,
           0.4f, PF_PANEL);
    for (int i = 0; i < 2 * ARMY; i++) {
        const Soldier *soldier = &soldiers(field)[i];
        if (!soldier->alive) continue;
        Point at = pf_point(soldier->x, soldier->y);
        int health = plane(field, params, i >= ARMY)[cell_at(params, soldier->x, soldier->y)];
        float share = pf_min((float)health / (float)params->health, 1);
        pf_disc(canvas, at, 0.2f + 0.25f * share, i < ARMY ? PF_TEAL : PF_CORAL);
        if (i == 0) pf_ring(canvas, at, 0.55f, 0.15f, PF_GOLD);
        if (soldier->action >= STRIKE && soldier->action < WAIT)
            pf_line(canvas, at,
                    pf_along(at, (float)(soldier->action - STRIKE - 1) * PF_PI / 2, 0.6f), 0.12f,
                    PF_WHITE);
    }
}
