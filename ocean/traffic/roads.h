// The roads and crossings. The parameters have been declared already.
#pragma once

#define STOP_LINE (1u << (ROAD - 1))
#define CROSSINGS (params->size * params->size)

// One lane into a crossing.
typedef struct {
    uint32_t cars;              // a bit for each cell, up to the stop line
    int outside;                // at the edge of the town: cars that have yet to get in
    int turn;                   // of the next car to cross, in quarter turns clockwise
    uint8_t can_enter, at_line; // as this step began
} Road;

typedef struct {
    Road roads[4]; // by the direction in which their cars drive
    int green;     // the axis that has it, or will once the crossing is clear: 0 for up and down
    int clearing;  // steps for which every light stays red
    int age;       // steps of this green
} Crossing;

// Followed by the crossings, row by row.
typedef struct {
    int64_t arrived, left, waited, switches;
    int clock;
} State;

ENV_FN Crossing *crossings(const State *town) { return (Crossing *)(town + 1); }

// The road by which a car leaves a crossing in some direction; null at the edge of the town.
ENV_FN Road *road_out(const State *town, const Params *params, int x, int y, int direction) {
    x += pf_step_x(direction), y += pf_step_y(direction);
    if (x < 0 || y < 0 || x >= params->size || y >= params->size) return 0;
    return &crossings(town)[y * params->size + x].roads[direction];
}

// The first road of a street, whose number is its column or its row.
ENV_FN Road *road_in(const State *town, const Params *params, int direction, int street) {
    int along = direction == 0 || direction == 3 ? params->size - 1 : 0;
    int crossing = direction % 2 ? street * params->size + along : along * params->size + street;
    return &crossings(town)[crossing].roads[direction];
}

ENV_FN int count_cars(uint32_t cars) {
    cars -= cars >> 1 & 0x55555555u;
    cars = (cars & 0x33333333u) + (cars >> 2 & 0x33333333u);
    return (int)(((cars + (cars >> 4)) & 0x0f0f0f0fu) * 0x01010101u >> 24);
}

// Moves each car that has an empty cell ahead, short of the crossing. Returns how many stood still.
ENV_FN int drive(Road *road) {
    uint32_t cars = road->cars, moving = cars & ~(cars >> 1) & ~STOP_LINE;
    road->can_enter = !(cars & 1);
    road->at_line = (cars & STOP_LINE) != 0;
    road->cars = (cars ^ moving) | moving << 1;
    return count_cars(cars ^ moving);
}

// Returns whether there was room for the car.
ENV_FN bool enter(Road *road) {
    bool has_room = road->can_enter;
    road->cars |= has_room;
    road->can_enter = false;
    return has_room;
}
