// The scripted army: strike the weakest enemy in reach, or else run at the nearest one.
#pragma once

#include "field.h"

// The action of a soldier of the second army.
ENV_FN int rush(const State *field, const Params *params, const Soldier *soldier) {
    int weakest = 256, strike = WAIT;
    for (int direction = 0; direction < 4; direction++) {
        int health = plane(field, params, 0)[beside(params, soldier, direction)];
        if (health && health < weakest) weakest = health, strike = STRIKE + direction;
    }
    if (strike != WAIT) return strike;

    const Soldier *enemies = soldiers(field);
    int best = 0x7fffffff; // the distance, with the enemy's index in the 10 bits below it
    for (int i = 0; i < ARMY; i++) {
        int distance = pf_moves(enemies[i].x - soldier->x, enemies[i].y - soldier->y);
        int rank = (1 - enemies[i].alive) << 30 | distance << 10 | i;
        best = rank < best ? rank : best;
    }
    int x = enemies[best & 1023].x - soldier->x, y = enemies[best & 1023].y - soldier->y;
    int across = x > 0 ? 1 : 3, along = y > 0 ? 2 : 0;
    int first = x * x > y * y ? across : along, second = x * x > y * y ? along : across;
    return is_free(field, params, beside(params, soldier, first)) ? first : second;
}
