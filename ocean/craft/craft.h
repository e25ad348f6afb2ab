// Survive in a generated world, and work up to a diamond. Follows Crafter's rules and achievements.
//
// Each of 22 achievements gives +1 the first time, and each point of health gained or lost gives
// +0.1 or -0.1. Food, drink and energy run down, and while one is gone so does health. Zombies come
// mostly at night, skeletons shoot in caves, and lava kills. The episode ends when health is gone.
//
// "Use" takes whatever the player faces: wood, water, a sapling from grass one time in ten, a ripe
// plant, or a swing at a creature. Stone and coal need a wooden pickaxe, iron a stone one, and a
// diamond an iron one. A table costs two wood, and a furnace four stone. Tools are made beside a
// table, from one wood, and one stone, or one coal and one iron beside a furnace too.
#include "env.h"

#define SIDE 64
#define VIEW_X 9
#define VIEW_Y 7
#define VIEW (VIEW_X * VIEW_Y)
#define PLANES (TERRAINS + CREATURE_KINDS - 1)

#define ENV_LAYOUT RECORDS
// a 7 x 9 plane around the player for each of 15 terrains and 4 creatures; 16 counts of vitals and
// items; the way it faces, one-hot; whether it sleeps; and daylight, from 0 to 9
#define ENV_OBS_SHAPE (PLANES * VIEW + ITEMS + 6)
#define ENV_OBS_BYTES
// up, right, down, left, use, sleep; place stone, a table, a furnace or a plant; make a pickaxe of
// wood, stone or iron; make a sword of each; wait
#define ENV_ACTIONS 17
#define ENV_MAX_STEPS 10000
#define ENV_PARAMS(P)                                                 \
    P(float, cows, 1, 0, 10, "multiplies how often they appear")      \
    P(float, zombies, 1, 0, 10, "multiplies how often they appear")   \
    P(float, skeletons, 1, 0, 10, "multiplies how often they appear") \
    P(int, day, 300, 2, 100000, "steps from one dawn to the next")    \
    P(int, ripening, 300, 1, 100000, "steps for a plant to bear fruit")
#define ENV_DATA(D)                                                                        \
    D(uint8_t, levels, PF_OPTIONAL, 0, 12,                                                 \
      "maps to draw from, in place of generated ones: 0 void, 1 water, 2 grass, 3 stone, " \
      "4 path, 5 sand, 6 tree, 7 lava, 8 coal, 9 iron, 10 diamond, 11 table, 12 furnace. " \
      "The player starts at [32, 32], on grass",                                           \
      PF_ANY, SIDE, SIDE)
DECLARE_PARAMS_AND_DATA();

// clang-format off
#define ACHIEVEMENTS(A)                                                                       \
    A(collect_wood, "") A(collect_stone, "") A(collect_coal, "") A(collect_iron, "")          \
    A(collect_diamond, "") A(collect_sapling, "") A(collect_drink, "")                        \
    A(place_stone, "") A(place_table, "") A(place_furnace, "") A(place_plant, "")             \
    A(make_wood_pickaxe, "") A(make_stone_pickaxe, "") A(make_iron_pickaxe, "")               \
    A(make_wood_sword, "") A(make_stone_sword, "") A(make_iron_sword, "")                     \
    A(eat_cow, "") A(eat_plant, "") A(defeat_zombie, "") A(defeat_skeleton, "") A(wake_up, "")
// clang-format on
#define ENV_METRICS(M) \
    M(achievements, "how many of those that follow, each of which is 0 or 1") ACHIEVEMENTS(M)
DECLARE_METRICS();

#include "player.h"
#include "terrain.h"

ENV_FN void set_daylight(State *world, const Params *params) {
    float time = (float)(world->clock % params->day) / (float)params->day + 0.3f;
    float gloom = pf_abs(pf_cos(PF_PI * time));
    world->daylight = 1 - gloom * gloom * gloom;
}

ENV_FN void reset(State *world, const Params *params, Rng *rng) {
    if (params->levels.shape[0]) {
        int level = pf_below(rng, params->levels.shape[0]);
        for (int y = 0; y < SIDE; y++)
            for (int x = 0; x < SIDE; x++)
                world->cells[index_of((Place){x, y})] = levels_at(params, level, y, x);
    } else {
        generate(world, rng);
    }
    world->at = (Place){SIDE / 2, SIDE / 2};
    world->cells[index_of(world->at)] = GRASS;
    world->facing = 2;
    pf_fill(world->has, MOST, ENERGY + 1);
    set_daylight(world, params);
}

ENV_FN Outcome step(State *world, const Params *params, int action, Rng *rng) {
    const int health = world->has[HEALTH], unlocked = world->unlocked;
    act(world, action, rng);
    live(world);
    move_creatures(world, params, rng);
    if (world->has[HEALTH] < health) world->sleeping = false;
    for (Plant *plant = world->plants; plant < world->plants + MOST_PLANTS && plant->age; plant++) {
        plant->age += plant->age <= params->ripening;
        if (plant->age > params->ripening) world->cells[index_of(plant->at)] = FRUIT;
    }
    world->clock++;
    set_daylight(world, params);
    float reward =
        (float)(world->unlocked - unlocked) + 0.1f * (float)(world->has[HEALTH] - health);
    return (Outcome){.reward = reward, .terminated = world->has[HEALTH] == 0};
}

ENV_FN void observe(const State *world, const Params *params, uint8_t *obs) {
    uint8_t view[VIEW + 1] = {0}; // a whole vector; what follows each plane covers its last byte
    const uint8_t *corner =
        world->cells + index_of((Place){world->at.x - VIEW_X / 2, world->at.y - VIEW_Y / 2});
    for (int y = 0; y < VIEW_Y; y++) pf_copy(view + y * VIEW_X, corner + y * STRIDE, VIEW_X);
    for (int kind = 0; kind < TERRAINS; kind++, obs += VIEW)
        for (int i = 0; i <= VIEW; i++) obs[i] = (uint8_t)(view[i] & 15) == (uint8_t)kind;
    for (int kind = COW; kind < CREATURE_KINDS; kind++, obs += VIEW)
        for (int i = 0; i <= VIEW; i++) obs[i] = (uint8_t)(view[i] & 240) == (uint8_t)(16 * kind);
    pf_copy(obs, world->has, ITEMS);
    for (int direction = 0; direction < 4; direction++)
        obs[ITEMS + direction] = world->facing == direction;
    obs[ITEMS + 4] = (uint8_t)world->sleeping;
    obs[ITEMS + 5] = (uint8_t)(int)pf_round(MOST * world->daylight);
}

ENV_FN Range observation_range(const Params *params, int index) {
    return pf_range(0, index < PLANES * VIEW ? 1 : MOST);
}

ENV_FN void measure(const State *world, const Params *params, Metrics *metrics) {
    metrics->achievements = (float)world->unlocked;
#define REPORT(name, help) metrics->name = (float)(world->achieved >> DID_##name & 1);
    ACHIEVEMENTS(REPORT)
}

#include "picture.h"
