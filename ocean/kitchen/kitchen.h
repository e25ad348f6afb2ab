// Two cooks share a kitchen, and serve as many onion soups as they can. Inspired by Overcooked.
//
// A cook carries one thing, and uses whatever it faces. Three onions in a pot start to cook. When
// the soup is ready a dish takes it out, and serving it at the hatch gives both cooks +1. A counter
// holds one thing. A move turns the cook even if it is blocked, and if the cooks would meet or swap
// places, neither moves. A coin decides who starts where, and a new `layout` waits for a reset.
#include "env.h"
#include "layouts.h"

// The planes of a kitchen. The first five never change. LYING is three: onions, dishes and soups.
enum { COUNTER, POT, ONIONS, DISHES, HATCH, LYING, IN_POT = LYING + 3, STEPS_LEFT, READY, PLANES };

#define ENV_LAYOUT RECORDS
#define ENV_AGENTS 2
// 5 x 9 planes of the furniture, what lies on counters, the pots, and each cook; then which way
// each faces and what it carries, one-hot. The agent's own cook comes first
#define ENV_OBS_SHAPE ((PLANES + 2) * CELLS + 2 * 8)
#define ENV_OBS_BYTES
#define ENV_ACTIONS 6 // up, right, down, left, use, wait
#define ENV_MAX_STEPS 400
#define ENV_PARAMS(P)                                                             \
    P(int, layout, 0, 0, 4, "0 small, 1 two rooms, 2 ring, 3 divided, 4 circuit") \
    P(int, cook_time, 20, 1, 255, "steps")                                        \
    P(float, hint, 0, 0, 1, "a reward for potting an onion, fetching a needed dish or filling one")
DECLARE_PARAMS();

#define ENV_METRICS(M)                                               \
    M(soups, "served")                                               \
    M(handovers, "things that one cook put down and the other took") \
    M(collisions, "steps on which the cooks blocked each other")
DECLARE_METRICS();

enum { USE = 4 };
enum { NOTHING, ONION, DISH, SOUP };

typedef struct {
    int cell, facing, carries;
} Cook;

typedef struct {
    uint8_t planes[PLANES][CELLS]; // as they are observed
    uint8_t is_floor[CELLS], put_by[CELLS];
    Cook cooks[2];
    int pots[MOST_POTS], num_pots;
    int dishes_needed; // full pots, less the empty dishes that are out
    int soups, handovers, collisions;
} State;

ENV_FN void reset(State *kitchen, const Params *params, Rng *rng) {
    const uint8_t furniture[] = "#PODS";
    int swapped = pf_below(rng, 2);
    for (int cell = 0; cell < CELLS; cell++) {
        int mark = LAYOUTS[params->layout][cell / COLUMNS][cell % COLUMNS];
        for (int plane = COUNTER; plane <= HATCH; plane++)
            kitchen->planes[plane][cell] = mark == furniture[plane];
        kitchen->is_floor[cell] = mark == ' ' || mark == '1' || mark == '2';
        if (mark == 'P') kitchen->pots[kitchen->num_pots++] = cell;
        if (mark == '1' || mark == '2') kitchen->cooks[(mark - '1') ^ swapped].cell = cell;
    }
}

ENV_FN int ahead(const Cook *cook) {
    return cook->cell + pf_step_x(cook->facing) + COLUMNS * pf_step_y(cook->facing);
}

ENV_FN int lying_at(const State *kitchen, int cell) {
    int thing = NOTHING;
    for (int kind = ONION; kind <= SOUP; kind++)
        thing += kind * kitchen->planes[LYING + kind - ONION][cell];
    return thing;
}

ENV_FN void use_counter(State *kitchen, int agent, int cell) {
    Cook *cook = &kitchen->cooks[agent];
    int lying = lying_at(kitchen, cell);
    if (cook->carries && !lying) {
        kitchen->planes[LYING + cook->carries - ONION][cell] = 1;
        kitchen->put_by[cell] = (uint8_t)agent;
        cook->carries = NOTHING;
    } else if (lying && !cook->carries) {
        kitchen->planes[LYING + lying - ONION][cell] = 0;
        kitchen->handovers += kitchen->put_by[cell] != agent;
        cook->carries = lying;
    }
}

// This and `use` return the reward.
ENV_FN float use_pot(State *kitchen, const Params *params, Cook *cook, int cell) {
    uint8_t *onions = &kitchen->planes[IN_POT][cell], *ready = &kitchen->planes[READY][cell];
    if (cook->carries == ONION && *onions < 3) {
        cook->carries = NOTHING;
        if (++*onions == 3) {
            kitchen->planes[STEPS_LEFT][cell] = (uint8_t)params->cook_time;
            kitchen->dishes_needed++;
        }
        return params->hint;
    }
    if (cook->carries != DISH || !*ready) return 0.0f;
    cook->carries = SOUP;
    *onions = *ready = 0;
    return params->hint;
}

ENV_FN float use(State *kitchen, const Params *params, int agent) {
    Cook *cook = &kitchen->cooks[agent];
    int cell = ahead(cook);
    if (kitchen->planes[POT][cell]) return use_pot(kitchen, params, cook, cell);
    if (kitchen->planes[COUNTER][cell]) use_counter(kitchen, agent, cell);
    if (kitchen->planes[ONIONS][cell] && !cook->carries) cook->carries = ONION;
    if (kitchen->planes[DISHES][cell] && !cook->carries) {
        cook->carries = DISH;
        return kitchen->dishes_needed-- > 0 ? params->hint : 0.0f;
    }
    if (!kitchen->planes[HATCH][cell] || cook->carries != SOUP) return 0.0f;
    cook->carries = NOTHING;
    kitchen->soups++;
    return 1.0f;
}

ENV_FN bool step(State *kitchen, const Params *params, const int *actions, Outcome *outcomes,
                 Rng *rng) {
    Cook *cooks = kitchen->cooks;
    float reward = 0.0f;
    int to[2];
    for (int agent = 0; agent < 2; agent++) {
        Cook *cook = &cooks[agent];
        if (actions[agent] == USE) reward += use(kitchen, params, agent);
        bool walks = actions[agent] < USE;
        cook->facing = walks ? actions[agent] : cook->facing;
        to[agent] = walks & kitchen->is_floor[ahead(cook)] ? ahead(cook) : cook->cell;
    }
    bool collide = (to[0] == to[1]) | ((to[0] == cooks[1].cell) & (to[1] == cooks[0].cell));
    kitchen->collisions += collide;
    for (int agent = 0; agent < 2; agent++) {
        cooks[agent].cell = collide ? cooks[agent].cell : to[agent];
        outcomes[agent].reward = reward;
    }
    for (int pot = 0; pot < kitchen->num_pots; pot++) {
        uint8_t *left = &kitchen->planes[STEPS_LEFT][kitchen->pots[pot]];
        if (*left && --*left == 0) kitchen->planes[READY][kitchen->pots[pot]] = 1;
    }
    return false;
}

ENV_FN void observe(const State *kitchen, const Params *params, int agent, uint8_t *obs) {
    uint8_t *places = obs + PLANES * CELLS, *details = places + 2 * CELLS;
    pf_copy(obs, kitchen->planes, PLANES * CELLS);
    pf_fill(places, 0, 2 * CELLS + 2 * 8);
    for (int other = 0; other < 2; other++) {
        const Cook *cook = &kitchen->cooks[agent ^ other];
        places[other * CELLS + cook->cell] = 1;
        details[8 * other + cook->facing] = details[8 * other + 4 + cook->carries] = 1;
    }
}

ENV_FN Range observation_range(const Params *params, int index) {
    return pf_range(0, index / CELLS == STEPS_LEFT ? 255 : index / CELLS == IN_POT ? 3 : 1);
}

ENV_FN void measure(const State *kitchen, const Params *params, Metrics *metrics) {
    metrics->soups = (float)kitchen->soups;
    metrics->handovers = (float)kitchen->handovers;
    metrics->collisions = (float)kitchen->collisions;
}

#include "picture.h"
