// Many snakes share an arena: eat, grow, and don't hit anything.
//
// All snakes move at once. A snake dies, for a reward of -1, if its head enters a wall, a cell
// that held a snake before the move, or the same cell as another head. Food gives +1 and one more
// cell of length, and reappears elsewhere. A dead snake vanishes and is reborn, one cell long, as
// soon as a cell is empty. Turning back into its own neck makes a snake go straight on.
#include "env.h"

#define VIEW 11
#define BORDER (VIEW / 2) // walls are this thick, so that a view never leaves the grid
#define SPAN 128
#define STRIDE (params->width + 2 * BORDER)
#define CELLS (STRIDE * (params->height + 2 * BORDER))

#define ENV_LAYOUT RECORDS
#define ENV_AGENTS params->agents
#define ENV_OBS_SHAPE VIEW, VIEW // around the head: 0 food, 1 empty, 2 body, 3 head, 4 wall
#define ENV_OBS_BYTES
#define ENV_ACTIONS 4 // up, right, down, left
#define ENV_MAX_STEPS 1000
#define ENV_STATE_BYTES (sizeof(State) + params->agents * sizeof(Snake) + 2 * CELLS)
#define ENV_HAS_STATUS
#define ENV_HAS_RESPAWN
#define ENV_PARAMS(P)                                   \
    P(Size, agents, 256, 1, 4096, "snakes in an arena") \
    P(Size, width, 128, 2, 4096, "cells")               \
    P(Size, height, 128, 2, 4096, "cells")              \
    P(int, food, 512, 0, 16777216, "pieces kept in the arena, while there is room")
DECLARE_PARAMS();

enum { FOOD, EMPTY, BODY, HEAD, WALL };

typedef struct {
    int head, tail, target; // cells
    int length;             // 0 when dead
    int heading;
} Snake;

// Followed by the snakes, the grid, and a link for each cell. Under a snake the link is the
// direction towards its head; elsewhere it counts, during a step, the heads about to enter.
typedef struct {
    int food, empty; // how many cells hold each
    int living;      // snakes
} State;

ENV_FN Snake *snakes(const State *arena) { return (Snake *)(arena + 1); }

ENV_FN uint8_t *grid(const State *arena, const Params *params) {
    return (uint8_t *)(snakes(arena) + params->agents);
}

ENV_FN uint8_t *links(const State *arena, const Params *params) {
    return grid(arena, params) + CELLS;
}

ENV_FN int neighbour(const Params *params, int cell, int direction) {
    const int offsets[] = {-STRIDE, 1, STRIDE, -1};
    return cell + offsets[direction];
}

// The first empty cell from `cell` on, round the grid. It passes over SPAN full cells at a time, in
// a loop that vectorises.
ENV_FN int next_empty(const uint8_t *cells, const Params *params, int cell) {
    while (cells[cell] != EMPTY) {
        int end = cell + SPAN < CELLS ? cell + SPAN : CELLS;
        uint8_t found = 0;
        for (int i = cell; i < end; i++) found |= cells[i] == EMPTY;
        if (!found) cell = end < CELLS ? end : 0;
        while (found && cells[cell] != EMPTY) cell++;
    }
    return cell;
}

// Fills a random empty cell and returns it. There must be one.
ENV_FN int place(State *arena, const Params *params, uint8_t thing, Rng *rng) {
    uint8_t *cells = grid(arena, params);
    int cell = pf_below(rng, CELLS);
    for (int tries = 0; tries < 32 && cells[cell] != EMPTY; tries++) cell = pf_below(rng, CELLS);
    cell = next_empty(cells, params, cell); // in a crowded arena
    cells[cell] = thing;
    arena->empty--;
    return cell;
}

// Food leaves a cell for each dead snake: in a small arena it would crowd them out for good.
ENV_FN void restock(State *arena, const Params *params, Rng *rng) {
    int dead = params->agents - arena->living;
    for (; arena->food < params->food && arena->empty > dead; arena->food++)
        place(arena, params, FOOD, rng);
}

ENV_FN void respawn(State *arena, const Params *params, int agent, Rng *rng) {
    if (arena->empty == 0) return;
    Snake *snake = &snakes(arena)[agent];
    snake->head = snake->tail = place(arena, params, HEAD, rng);
    snake->length = 1;
    arena->living++;
}

ENV_FN void reset(State *arena, const Params *params, Rng *rng) {
    uint8_t *cells = grid(arena, params);
    int corner = BORDER * STRIDE + BORDER;
    pf_fill(cells, WALL, CELLS);
    for (int y = 0; y < params->height; y++)
        pf_fill(cells + corner + y * STRIDE, EMPTY, params->width);
    arena->empty = params->width * params->height;
    for (int agent = 0; agent < params->agents; agent++) {
        snakes(arena)[agent].head = corner; // where a snake looks from until it has room to be born
        respawn(arena, params, agent, rng);
    }
    restock(arena, params, rng);
}

ENV_FN void drop_tail(State *arena, const Params *params, Snake *snake) {
    int tail = snake->tail;
    snake->tail = neighbour(params, tail, links(arena, params)[tail]);
    snake->length--;
    grid(arena, params)[tail] = EMPTY;
    links(arena, params)[tail] = 0;
    arena->empty++;
}

ENV_FN bool step(State *arena, const Params *params, const int *actions, Outcome *outcomes,
                 Rng *rng) {
    uint8_t *cells = grid(arena, params), *link = links(arena, params);
    for (int agent = 0; agent < params->agents; agent++) {
        Snake *snake = &snakes(arena)[agent];
        if (snake->length == 0) continue;
        bool turns_back = snake->length > 1 && actions[agent] == (snake->heading ^ 2);
        if (!turns_back) snake->heading = actions[agent];
        snake->target = neighbour(params, snake->head, snake->heading);
        if (cells[snake->target] <= EMPTY)
            link[snake->target]++;
        else
            outcomes[agent].terminated = true;
    }
    for (int agent = 0; agent < params->agents; agent++) {
        const Snake *snake = &snakes(arena)[agent];
        if (snake->length > 0 && link[snake->target] > 1) outcomes[agent].terminated = true;
    }
    for (int agent = 0; agent < params->agents; agent++) {
        Snake *snake = &snakes(arena)[agent];
        if (snake->length == 0) continue;
        if (cells[snake->target] <= EMPTY) link[snake->target] = 0;
        if (outcomes[agent].terminated) {
            outcomes[agent].reward = -1.0f;
            while (snake->length > 0) drop_tail(arena, params, snake);
            arena->living--;
            continue;
        }
        bool eats = cells[snake->target] == FOOD;
        cells[snake->head] = BODY;
        link[snake->head] = (uint8_t)snake->heading;
        cells[snake->head = snake->target] = HEAD;
        snake->length++;
        if (eats) {
            outcomes[agent].reward = 1.0f;
            arena->food--;
        } else {
            arena->empty--;
            drop_tail(arena, params, snake);
        }
    }
    restock(arena, params, rng);
    return false;
}

ENV_FN Status status(const State *arena, const Params *params, int agent) {
    return snakes(arena)[agent].length > 0 ? ACTING : ABSENT;
}

ENV_FN void observe(const State *arena, const Params *params, int agent, uint8_t *obs) {
    const uint8_t *corner = grid(arena, params) + snakes(arena)[agent].head - BORDER * (STRIDE + 1);
    for (int y = 0; y < VIEW; y++) pf_copy(obs + y * VIEW, corner + y * STRIDE, VIEW);
}

ENV_FN Range observation_range(const Params *params, int index) { return pf_range(FOOD, WALL); }

#define ENV_HAS_DRAW
#define ENV_FPS 10
#define ENV_KEYS "up=0 right=1 down=2 left=3 none=same"

ENV_FN Point centre(const Params *params, int cell) {
    return pf_point(cell % STRIDE - BORDER + 0.5f, cell / STRIDE - BORDER + 0.5f);
}

ENV_FN void draw(const State *arena, const Params *params, Canvas *canvas) {
    const Colour colours[] = {PF_TEAL, PF_BLUE, PF_GREEN, PF_VIOLET};
    float width = params->width, height = params->height;
    pf_view(canvas, -0.5f, -0.5f, width + 0.5f, height + 0.5f);
    pf_box(canvas, pf_point(width / 2, height / 2), width, height, 0.4f, PF_PANEL);
    for (int cell = 0; cell < CELLS; cell++)
        if (grid(arena, params)[cell] == FOOD) pf_disc(canvas, centre(params, cell), 0.3f, PF_GOLD);
    for (int agent = 0; agent < params->agents; agent++) {
        const Snake *snake = &snakes(arena)[agent];
        if (snake->length == 0) continue;
        Colour colour = agent == 0 ? (Colour)PF_CORAL : colours[agent % 4];
        for (int cell = snake->tail, next; cell != snake->head; cell = next) {
            next = neighbour(params, cell, links(arena, params)[cell]);
            pf_line(canvas, centre(params, cell), centre(params, next), 0.7f, colour);
        }
        pf_disc(canvas, centre(params, snake->head), 0.48f, colour);
        pf_disc(canvas, centre(params, snake->head), 0.22f, PF_WHITE);
    }
}
