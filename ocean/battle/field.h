// The field and the soldiers on it. The parameters have been declared already.
#pragma once

#define BORDER (VIEW / 2) // walls are this thick, so that a view never leaves the grid
#define ARMY (params->ranks * params->files)
#define WIDTH (4 * params->ranks + params->gap)
#define HEIGHT (2 * params->files)
#define STRIDE (WIDTH + 2 * BORDER)
#define CELLS (STRIDE * (HEIGHT + 2 * BORDER))

enum { STRIKE = 4, WAIT = 8 }; // actions 0 to 3 move, and 4 to 7 strike

typedef struct {
    int x, y;
    int alive, action;
} Soldier;

typedef struct {
    int alive;
    int sum_x, sum_y; // of the living
} Army;

// Followed by the soldiers of each army, and three planes: each army's health, and the walls.
typedef struct {
    Army armies[2];
} State;

ENV_FN Soldier *soldiers(const State *field) { return (Soldier *)(field + 1); }

ENV_FN uint8_t *plane(const State *field, const Params *params, int index) {
    return (uint8_t *)(soldiers(field) + 2 * ARMY) + index * CELLS;
}

ENV_FN int cell_at(const Params *params, int x, int y) {
    return (y + BORDER) * STRIDE + x + BORDER;
}

ENV_FN int beside(const Params *params, const Soldier *soldier, int direction) {
    return cell_at(params, soldier->x + pf_step_x(direction), soldier->y + pf_step_y(direction));
}

ENV_FN bool is_free(const State *field, const Params *params, int cell) {
    const uint8_t *first = plane(field, params, 0) + cell;
    return !(first[0] | first[CELLS] | first[2 * CELLS]);
}

ENV_FN void count_armies(State *field, const Params *params) {
    for (int side = 0; side < 2; side++) {
        Army army = {0, 0, 0};
        for (int i = side * ARMY; i < (side + 1) * ARMY; i++) {
            const Soldier *soldier = &soldiers(field)[i];
            army.alive += soldier->alive;
            army.sum_x += soldier->alive * soldier->x;
            army.sum_y += soldier->alive * soldier->y;
        }
        field->armies[side] = army;
    }
}
