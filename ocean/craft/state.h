// What the world is made of. The parameters and ACHIEVEMENTS have been declared already.
#pragma once

#define BORDER 4 // so that a view never leaves the grid
#define STRIDE (SIDE + 2 * BORDER)
#define MOST 9 // of each vital and each item
#define MOST_PLANTS 8

enum {
    VOID,
    WATER,
    GRASS,
    STONE,
    PATH,
    SAND,
    TREE,
    LAVA,
    COAL,
    IRON,
    DIAMOND,
    TABLE,
    FURNACE,
    SPROUT,
    FRUIT,
    TERRAINS
};
enum { NOBODY, COW, ZOMBIE, SKELETON, ARROW, CREATURE_KINDS };

// What the player has. Each kind of tool comes in wood, stone and iron.
enum {
    HEALTH,
    FOOD,
    DRINK,
    ENERGY,
    SAPLINGS,
    WOOD,
    STONES,
    COALS,
    IRONS,
    DIAMONDS,
    PICKAXES,
    SWORDS = PICKAXES + 3,
    ITEMS = SWORDS + 3
};

// Each kind of creature has some slots of its own.
enum { COWS = 0, ZOMBIES = 3, SKELETONS = 6, ARROWS = 8, CREATURES = 11 };

#define AS_NUMBER(name, help) DID_##name,
enum { ACHIEVEMENTS(AS_NUMBER) NUM_ACHIEVEMENTS };

typedef struct {
    int x, y;
} Place;

typedef struct {
    Place at;
    int kind; // NOBODY in a free slot
    int health, cooldown, heading;
} Creature;

typedef struct {
    Place at;
    int age; // 0 in a free slot
} Plant;

typedef struct {
    Place at;
    int facing, sleeping;
    int hunger, thirst, fatigue, recovery; // they move the vitals; all but fatigue count half steps
    uint8_t has[ITEMS];
    uint32_t achieved; // a bit for each
    int unlocked;      // how many
    int clock;
    float daylight;
    Creature creatures[CREATURES];
    Plant plants[MOST_PLANTS];
    int sown;
    uint8_t cells[STRIDE * STRIDE]; // the terrain, plus 16 times the kind of creature on it
} State;

ENV_FN int index_of(Place place) { return (place.y + BORDER) * STRIDE + place.x + BORDER; }
ENV_FN int terrain(const State *world, Place place) { return world->cells[index_of(place)] % 16; }
ENV_FN int occupant(const State *world, Place place) { return world->cells[index_of(place)] / 16; }
ENV_FN bool same(Place a, Place b) { return (a.x == b.x) & (a.y == b.y); }
ENV_FN int distance(Place a, Place b) { return pf_moves(a.x - b.x, a.y - b.y); }

ENV_FN Place beside(Place place, int direction) {
    return (Place){place.x + pf_step_x(direction), place.y + pf_step_y(direction)};
}

// Whether no creature is there, and the terrain is one of `allowed`, which has a bit for each.
ENV_FN bool is_clear(const State *world, Place place, int allowed) {
    int cell = world->cells[index_of(place)];
    return (cell < 16) & allowed >> cell % 16;
}

#define GROUND (1 << GRASS | 1 << PATH | 1 << SAND)

ENV_FN bool chance(Rng *rng, float probability) { return pf_uniform(rng, 0, 1) < probability; }

ENV_FN void gain(State *world, int item, int amount) {
    int total = world->has[item] + amount;
    world->has[item] = (uint8_t)(total < 0 ? 0 : total > MOST ? MOST : total);
}

ENV_FN void achieve(State *world, int achievement) {
    world->unlocked += !(world->achieved >> achievement & 1);
    world->achieved |= 1u << achievement;
}
