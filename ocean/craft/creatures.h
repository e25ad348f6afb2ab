// Cows wander, zombies chase and bite, and skeletons keep their distance and shoot.
#pragma once

#include "state.h"

#define FORGOTTEN 14 // moves from the player, where creatures vanish

ENV_FN void put(State *world, Creature *slot, int kind, Place place, int heading) {
    *slot = (Creature){place, kind, kind == ZOMBIE ? 5 : 3, 0, heading};
    world->cells[index_of(place)] += (uint8_t)(16 * kind);
}

ENV_FN void take_away(State *world, Creature *creature) {
    world->cells[index_of(creature->at)] %= 16;
    creature->kind = NOBODY;
}

// Returns whether the way was free.
ENV_FN bool walk(State *world, Creature *creature, int direction, int allowed) {
    Place to = beside(creature->at, direction);
    bool goes = is_clear(world, to, allowed) & !same(to, world->at);
    world->cells[index_of(creature->at)] %= 16;
    creature->at = goes ? to : creature->at;
    world->cells[index_of(creature->at)] += (uint8_t)(16 * creature->kind);
    return goes;
}

// The direction to the player, along the axis on which it is further, or else the other one.
ENV_FN int towards_player(const State *world, Place from, bool further_axis) {
    int x = world->at.x - from.x, y = world->at.y - from.y;
    bool across = y == 0 || (x != 0 && (x * x > y * y) == further_axis);
    return across ? (x > 0 ? 1 : 3) : (y > 0 ? 2 : 0);
}

ENV_FN void move_cow(State *world, Creature *cow, Rng *rng) {
    int direction = pf_below(rng, 8); // half the time it grazes
    walk(world, cow, direction % 4, direction < 4 ? GROUND : 0);
}

ENV_FN void move_zombie(State *world, Creature *zombie, Rng *rng) {
    if (distance(zombie->at, world->at) > 1) {
        bool chases = distance(zombie->at, world->at) <= 8 && chance(rng, 0.9f);
        int direction =
            chases ? towards_player(world, zombie->at, chance(rng, 0.8f)) : pf_below(rng, 4);
        walk(world, zombie, direction, GROUND);
    }
    if (distance(zombie->at, world->at) > 1 || zombie->cooldown-- > 0) return;
    gain(world, HEALTH, world->sleeping ? -7 : -2);
    zombie->cooldown = 5;
}

ENV_FN void shoot(State *world, Creature *skeleton, int direction) {
    Place first = beside(skeleton->at, direction);
    if (skeleton->cooldown > 0 || same(first, world->at) || !is_clear(world, first, GROUND)) return;
    for (int slot = ARROWS; slot < CREATURES; slot++) {
        if (world->creatures[slot].kind) continue;
        put(world, &world->creatures[slot], ARROW, first, direction);
        world->creatures[slot].cooldown = 1; // it does not fly on in this same step
        skeleton->cooldown = 4;
        return;
    }
}

ENV_FN void move_skeleton(State *world, Creature *skeleton, Rng *rng) {
    const int away = distance(skeleton->at, world->at);
    const int direction = towards_player(world, skeleton->at, true);
    skeleton->cooldown -= skeleton->cooldown > 0;
    if (away <= 3 && chance(rng, 0.6f) && walk(world, skeleton, direction ^ 2, GROUND)) return;
    if (away <= 5 && chance(rng, 0.5f))
        shoot(world, skeleton, direction);
    else if (chance(rng, 0.3f))
        walk(world, skeleton,
             away <= 8 ? towards_player(world, skeleton->at, chance(rng, 0.6f)) : pf_below(rng, 4),
             GROUND);
}

// An arrow breaks a table or a furnace.
ENV_FN void move_arrow(State *world, Creature *arrow) {
    if (arrow->cooldown > 0) {
        arrow->cooldown = 0;
        return;
    }
    Place to = beside(arrow->at, arrow->heading);
    if (walk(world, arrow, arrow->heading, GROUND | 1 << WATER | 1 << LAVA)) return;
    if (same(to, world->at)) gain(world, HEALTH, -2);
    if (terrain(world, to) == TABLE || terrain(world, to) == FURNACE)
        world->cells[index_of(to)] = PATH;
    take_away(world, arrow);
}

// With some `probability`, tries a few places around the player for a new creature.
ENV_FN void spawn(State *world, int kind, int first, int last, float probability, Rng *rng) {
    if (!chance(rng, probability)) return;
    while (first < last && world->creatures[first].kind) first++;
    for (int tries = 0; tries < 4 && first < last; tries++) {
        Place place = world->at;
        place.x += pf_below(rng, 21) - 10;
        place.y += pf_below(rng, 21) - 10;
        int away = distance(place, world->at);
        bool inside = place.x >= 0 && place.y >= 0 && place.x < SIDE && place.y < SIDE;
        if (!inside || away >= FORGOTTEN || away < (kind == COW ? 4 : 8)) continue;
        if (!is_clear(world, place, 1 << (kind == SKELETON ? PATH : GRASS))) continue;
        put(world, &world->creatures[first], kind, place, 0);
        return;
    }
}

ENV_FN void move_creatures(State *world, const Params *params, Rng *rng) {
    for (int slot = 0; slot < CREATURES; slot++) {
        Creature *creature = &world->creatures[slot];
        if (!creature->kind) continue;
        if (distance(creature->at, world->at) >= FORGOTTEN)
            take_away(world, creature);
        else if (slot < ZOMBIES)
            move_cow(world, creature, rng);
        else if (slot < SKELETONS)
            move_zombie(world, creature, rng);
        else if (slot < ARROWS)
            move_skeleton(world, creature, rng);
        else
            move_arrow(world, creature);
    }
    float zombies = 0.02f + 0.1f * pf_square(1 - world->daylight);
    spawn(world, COW, COWS, ZOMBIES, 0.1f * params->cows, rng);
    spawn(world, ZOMBIE, ZOMBIES, SKELETONS, zombies * params->zombies, rng);
    spawn(world, SKELETON, SKELETONS, ARROWS, 0.05f * params->skeletons, rng);
}
