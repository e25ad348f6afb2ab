// What the player can do, and what time does to the player.
#pragma once

#include "creatures.h"

enum {
    USE = 4,
    SLEEP,
    PLACE_STONE,
    PLACE_TABLE,
    PLACE_FURNACE,
    PLACE_PLANT,
    MAKE_PICKAXE,
    MAKE_SWORD = MAKE_PICKAXE + 3,
    WAIT = MAKE_SWORD + 3
};

ENV_FN void eat(State *world, int food, int achievement) {
    gain(world, FOOD, food);
    world->hunger = 0;
    achieve(world, achievement);
}

ENV_FN void attack(State *world, Place place) {
    const uint8_t *swords = world->has + SWORDS;
    for (int slot = 0; slot < ARROWS; slot++) {
        Creature *creature = &world->creatures[slot];
        if (!creature->kind || !same(creature->at, place)) continue;
        creature->health -= swords[2] ? 5 : swords[1] ? 3 : swords[0] ? 2 : 1;
        if (creature->health > 0) return;
        if (creature->kind == COW)
            eat(world, 6, DID_eat_cow);
        else
            achieve(world, creature->kind == ZOMBIE ? DID_defeat_zombie : DID_defeat_skeleton);
        take_away(world, creature);
    }
}

// `pickaxe` is the one that it needs: 0 for wood, up to 2 for iron.
ENV_FN void mine(State *world, Place place, int pickaxe, int item, int achievement) {
    if (!world->has[PICKAXES + pickaxe]) return;
    world->cells[index_of(place)] = PATH;
    gain(world, item, 1);
    achieve(world, achievement);
}

ENV_FN void use(State *world, Place place, Rng *rng) {
    switch (world->cells[index_of(place)]) {
    case STONE:
        mine(world, place, 0, STONES, DID_collect_stone);
        break;
    case COAL:
        mine(world, place, 0, COALS, DID_collect_coal);
        break;
    case IRON:
        mine(world, place, 1, IRONS, DID_collect_iron);
        break;
    case DIAMOND:
        mine(world, place, 2, DIAMONDS, DID_collect_diamond);
        break;
    case TREE:
        world->cells[index_of(place)] = GRASS;
        gain(world, WOOD, 1);
        achieve(world, DID_collect_wood);
        break;
    case WATER:
        gain(world, DRINK, 1);
        world->thirst = 0;
        achieve(world, DID_collect_drink);
        break;
    case GRASS:
        if (!chance(rng, 0.1f)) break;
        gain(world, SAPLINGS, 1);
        achieve(world, DID_collect_sapling);
        break;
    case FRUIT:
        for (int i = 0; i < MOST_PLANTS; i++)
            if (world->plants[i].age && same(world->plants[i].at, place)) world->plants[i].age = 1;
        world->cells[index_of(place)] = SPROUT;
        eat(world, 4, DID_eat_plant);
        break;
    default:
        if (occupant(world, place)) attack(world, place);
    }
}

// Returns whether there was room, and the player could pay.
ENV_FN bool build(State *world, Place place, int thing, int allowed, int item, int cost,
                  int achievement) {
    if (world->has[item] < cost || !is_clear(world, place, allowed)) return false;
    gain(world, item, -cost);
    world->cells[index_of(place)] = (uint8_t)thing;
    achieve(world, achievement);
    return true;
}

// The oldest plant withers if there are too many.
ENV_FN void sow(State *world, Place place) {
    if (!build(world, place, SPROUT, 1 << GRASS, SAPLINGS, 1, DID_place_plant)) return;
    Plant *plant = &world->plants[world->sown];
    if (plant->age) world->cells[index_of(plant->at)] = GRASS;
    *plant = (Plant){place, 1};
    world->sown = (world->sown + 1) % MOST_PLANTS;
}

ENV_FN bool is_near(const State *world, int thing) {
    bool found = false;
    for (int i = 0; i < 9; i++)
        found |= terrain(world, (Place){world->at.x + i % 3 - 1, world->at.y + i / 3 - 1}) == thing;
    return found;
}

// `tool` counts the pickaxes and then the swords, as the items and the achievements do.
ENV_FN void make(State *world, int tool) {
    const bool of_stone = tool % 3 == 1, of_iron = tool % 3 == 2;
    const uint8_t *has = world->has;
    if (!has[WOOD] || !is_near(world, TABLE) || (of_stone && !has[STONES])) return;
    if (of_iron && !(has[COALS] && has[IRONS] && is_near(world, FURNACE))) return;
    gain(world, WOOD, -1);
    gain(world, STONES, -(int)of_stone);
    gain(world, COALS, -(int)of_iron);
    gain(world, IRONS, -(int)of_iron);
    gain(world, PICKAXES + tool, 1);
    achieve(world, DID_make_wood_pickaxe + tool);
}

ENV_FN void act(State *world, int action, Rng *rng) {
    if (world->sleeping) {
        if (world->has[ENERGY] < MOST) return;
        world->sleeping = false;
        achieve(world, DID_wake_up);
    }
    world->facing = action < USE ? action : world->facing;
    const Place ahead = beside(world->at, world->facing);
    const int anywhere = GROUND | 1 << WATER | 1 << LAVA;
    switch (action) {
    case USE:
        use(world, ahead, rng);
        break;
    case SLEEP:
        world->sleeping = world->has[ENERGY] < MOST;
        break;
    case PLACE_STONE:
        build(world, ahead, STONE, anywhere, STONES, 1, DID_place_stone);
        break;
    case PLACE_TABLE:
        build(world, ahead, TABLE, GROUND, WOOD, 2, DID_place_table);
        break;
    case PLACE_FURNACE:
        build(world, ahead, FURNACE, GROUND, STONES, 4, DID_place_furnace);
        break;
    case PLACE_PLANT:
        sow(world, ahead);
        break;
    case WAIT:
        break;
    default:
        if (action >= MAKE_PICKAXE)
            make(world, action - MAKE_PICKAXE);
        else if (is_clear(world, ahead, GROUND | 1 << LAVA))
            world->at = ahead;
    }
}

// Once a need's counter is beyond a limit, it starts again and its vital changes.
ENV_FN void settle(State *world, int *counter, bool is_due, int vital, int change) {
    if (!is_due) return;
    *counter = 0;
    gain(world, vital, change);
}

ENV_FN void live(State *world) {
    const bool asleep = world->sleeping;
    world->hunger += asleep ? 1 : 2;
    world->thirst += asleep ? 1 : 2;
    world->fatigue = !asleep ? world->fatigue + 1 : world->fatigue > 0 ? 0 : world->fatigue - 1;
    settle(world, &world->hunger, world->hunger > 50, FOOD, -1);
    settle(world, &world->thirst, world->thirst > 40, DRINK, -1);
    settle(world, &world->fatigue, world->fatigue > 30, ENERGY, -1);
    settle(world, &world->fatigue, world->fatigue < -10, ENERGY, 1);

    const bool is_well = world->has[FOOD] && world->has[DRINK] && (world->has[ENERGY] || asleep);
    world->recovery += is_well ? (asleep ? 4 : 2) : (asleep ? -1 : -2);
    settle(world, &world->recovery, world->recovery > 50, HEALTH, 1);
    settle(world, &world->recovery, world->recovery < -30, HEALTH, -1);
    if (terrain(world, world->at) == LAVA) world->has[HEALTH] = 0;
}
