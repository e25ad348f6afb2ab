// Each agent runs the lights of one crossing in a grid of streets, to keep cars from waiting.
//
// A road has 16 cells, and a car moves on by one if the next is empty. At a green light it crosses,
// if the road that it wants has room. Changing the lights first keeps them all red for `clearance`
// steps, whatever the agent asks meanwhile. An agent pays 0.01 for each car that stands still on
// its four roads, or queues to get into the town by one of them.
//
// Cars arrive at random, at the rates in `demand`. Without it, rush hour swings between the two
// axes every 250 steps, and every third street is twice as busy.
#include "env.h"

#define ROAD 16

#define ENV_LAYOUT RECORDS
#define ENV_AGENTS CROSSINGS
// for each direction: the cells of the road in, the queue outside it, and the cars in the first
// four cells of the road out. Then which axis is green, the steps left of all red, and the green's
// age in eights of steps
#define ENV_OBS_SHAPE (4 * (ROAD + 2) + 4)
#define ENV_OBS_BYTES
#define ENV_ACTIONS 2 // green for up and down, or for left and right
#define ENV_MAX_STEPS 500
#define ENV_STATE_BYTES (sizeof(State) + CROSSINGS * sizeof(Crossing))
#define ENV_PARAMS(P)                                                         \
    P(Size, size, 4, 1, 64, "crossings along each side")                      \
    P(int, clearance, 3, 0, 16, "steps of all red")                           \
    P(float, turning, 0.2, 0, 1, "the chance that a car turns at a crossing") \
    P(float, load, 1, 0, 10, "multiplies the demand")                         \
    P(int, period, 50, 1, 1000000, "steps for which each row of `demand` lasts")
#define ENV_DATA(D)                                                                       \
    D(float, demand, PF_OPTIONAL, 0, 1,                                                   \
      "mean arrivals a step, by period (they repeat), direction (up, right, down, left) " \
      "and street (column or row)",                                                       \
      PF_ANY, 4, params->size)
DECLARE_PARAMS_AND_DATA();

#define ENV_METRICS(M)                                         \
    M(waiting, "steps stood still, for each car that arrived") \
    M(arrived, "cars")                                         \
    M(left, "cars that have driven out of the town")           \
    M(remaining, "cars on the roads or queueing outside")      \
    M(switches, "changes of the lights, for each crossing")
DECLARE_METRICS();

#include "roads.h"

#define LONGEST_QUEUE 1000000 // further cars stay at home

ENV_FN int draw_turn(const Params *params, Rng *rng) {
    float chance = pf_uniform(rng, 0.0f, 1.0f);
    return (chance < params->turning) + 2 * (chance < 0.5f * params->turning);
}

ENV_FN void reset(State *town, const Params *params, Rng *rng) {
    for (int i = 0; i < 4 * CROSSINGS; i++)
        crossings(town)[i / 4].roads[i % 4].turn = draw_turn(params, rng);
}

ENV_FN void set_lights(State *town, const Params *params, Crossing *crossing, int axis) {
    bool switches = (axis != crossing->green) & (crossing->clearing == 0);
    crossing->green ^= switches;
    crossing->clearing = switches ? params->clearance : crossing->clearing;
    crossing->age = switches ? 0 : crossing->age;
    town->switches += switches;
}

// Returns how many cars crossed.
ENV_FN int cross(State *town, const Params *params, int x, int y, Rng *rng) {
    Crossing *crossing = &crossings(town)[y * params->size + x];
    if (crossing->clearing) {
        crossing->clearing--;
        return 0;
    }
    int crossed = 0;
    crossing->age++;
    for (int direction = crossing->green; direction < 4; direction += 2) {
        Road *road = &crossing->roads[direction];
        if (!road->at_line) continue;
        Road *next = road_out(town, params, x, y, (direction + road->turn) % 4);
        if (next && !enter(next)) continue;
        town->left += !next;
        road->cars &= ~STOP_LINE;
        road->turn = draw_turn(params, rng);
        crossed++;
    }
    return crossed;
}

ENV_FN void bring_cars(State *town, const Params *params, Rng *rng) {
    const int periods = params->demand.shape[0];
    const int period = periods ? town->clock / params->period % periods : 0;
    const float swing = 0.6f * pf_sin((float)(town->clock % 500) * (2 * PF_PI / 500));
    for (int direction = 0; direction < 4; direction++) {
        for (int street = 0; street < params->size; street++) {
            float usual =
                (street % 3 == 1 ? 0.16f : 0.08f) * (direction % 2 ? 1 + swing : 1 - swing);
            float rate = periods ? demand_at(params, period, direction, street) : usual;
            Road *road = road_in(town, params, direction, street);
            int cars = road->outside < LONGEST_QUEUE ? pf_poisson(rng, params->load * rate) : 0;
            town->arrived += cars;
            road->outside += cars;
            if (road->outside) road->outside -= enter(road);
        }
    }
}

ENV_FN bool step(State *town, const Params *params, const int *actions, Outcome *outcomes,
                 Rng *rng) {
    for (int agent = 0; agent < CROSSINGS; agent++) {
        Crossing *crossing = &crossings(town)[agent];
        set_lights(town, params, crossing, actions[agent]);
        int standing = 0;
        for (int direction = 0; direction < 4; direction++)
            standing += drive(&crossing->roads[direction]);
        outcomes[agent].reward = (float)standing; // for now
    }
    bring_cars(town, params, rng);
    for (int y = 0, agent = 0; y < params->size; y++) {
        for (int x = 0; x < params->size; x++, agent++) {
            int waiting = (int)outcomes[agent].reward - cross(town, params, x, y, rng);
            for (int direction = 0; direction < 4; direction++)
                waiting += crossings(town)[agent].roads[direction].outside;
            town->waited += waiting;
            outcomes[agent].reward = 0.01f * (float)-waiting;
        }
    }
    town->clock++;
    return false;
}

ENV_FN uint8_t capped(int count) { return (uint8_t)(count < 16 ? count : 16); }

ENV_FN void observe(const State *town, const Params *params, int agent, uint8_t *obs) {
    const Crossing *crossing = &crossings(town)[agent];
    const int x = agent % params->size, y = agent / params->size;
    PF_UNROLLED
    for (int direction = 0; direction < 4; direction++, obs += ROAD + 2) {
        const Road *road = &crossing->roads[direction],
                   *next = road_out(town, params, x, y, direction);
        for (int cell = 0; cell < ROAD; cell += 4) { // the product gives each of four bits a byte
            uint32_t four = (road->cars >> cell & 15) * 0x00204081u & 0x01010101u;
            pf_copy(obs + cell, &four, 4);
        }
        obs[ROAD] = capped(road->outside);
        obs[ROAD + 1] = (uint8_t)(next ? count_cars(next->cars & 15) : 0);
    }
    obs[0] = crossing->green == 0;
    obs[1] = crossing->green == 1;
    obs[2] = (uint8_t)crossing->clearing;
    obs[3] = capped(crossing->age / 8);
}

ENV_FN Range observation_range(const Params *params, int index) {
    return pf_range(0, index < 4 * (ROAD + 2) && index % (ROAD + 2) < ROAD ? 1 : 16);
}

ENV_FN void measure(const State *town, const Params *params, Metrics *metrics) {
    int64_t remaining = 0;
    for (int i = 0; i < 4 * CROSSINGS; i++) {
        const Road *road = &crossings(town)[i / 4].roads[i % 4];
        remaining += count_cars(road->cars) + road->outside;
    }
    metrics->waiting = (float)town->waited / pf_max((float)town->arrived, 1);
    metrics->arrived = (float)town->arrived;
    metrics->left = (float)town->left;
    metrics->remaining = (float)remaining;
    metrics->switches = (float)town->switches / (float)CROSSINGS;
}

#include "picture.h"
