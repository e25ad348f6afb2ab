// Robots share a warehouse floor: fetch wanted shelves to the stations, and put them back.
//
// As many shelves are wanted as there are robots, and any robot may take any of them. Lifting a
// wanted shelf gives +0.25, and another becomes wanted. Driving it onto a station delivers it, for
// +1. Lowering it where it came from gives +0.25 and frees the robot. Lifting or lowering anywhere
// else does nothing, so it also serves to wait.
//
// Robots move one at a time, starting from a random one. A robot drives under shelves, unless it
// carries one. A move into a wall or a shelf does nothing; a move into a robot is a collision,
// which also costs the mover `collision_cost`.
#include "env.h"

#define VIEW 5
#define BORDER (VIEW / 2) // walls are this thick, so that a view never leaves the grid
#define AISLE 2
#define BLOCK_X (2 + AISLE) // a rack of 2 x 4 shelves, and the aisles left of it and above it
#define BLOCK_Y (4 + AISLE)
#define RACK_ROWS ((params->agents + params->columns - 1) / params->columns) // a rack a robot
#define WIDTH (params->columns * BLOCK_X + AISLE)
#define HEIGHT (RACK_ROWS * BLOCK_Y + AISLE + 1) // the last row has a station under each rack
#define STRIDE (WIDTH + 2 * BORDER)
#define CELLS (STRIDE * (HEIGHT + 2 * BORDER))

#define ENV_LAYOUT RECORDS
#define ENV_AGENTS params->agents
// the way to the robot's goal, as shares of the floor and as signs; whether it is there; its job,
// one-hot; and two 5 x 5 views around it: what it cannot pass, and the robots
#define ENV_OBS_SHAPE (8 + 2 * VIEW * VIEW)
#define ENV_ACTIONS 5 // up, right, down, left, lift or lower
#define ENV_MAX_STEPS 500
#define ENV_STATE_BYTES (sizeof(State) + params->agents * (sizeof(Robot) + sizeof(Place)) + CELLS)
#define ENV_PARAMS(P)                                                          \
    P(Size, agents, 16, 1, 1024, "robots; the floor grows to a rack for each") \
    P(Size, columns, 6, 1, 256, "racks side by side, and stations")            \
    P(float, collision_cost, 0.01, 0, 10, "for driving into another robot")
DECLARE_PARAMS();

enum { LIFT = 4 };
enum { WALL = 1, SHELF = 2, ROBOT = 4, WANTED = 8, STATION = 16 }; // the bits of a cell
enum { FETCHING, DELIVERING, RETURNING };

typedef struct {
    int x, y;
} Place;

typedef struct {
    Place at, home; // `home` is where its shelf belongs
    int job;
} Robot;

// Followed by the robots, the places of the wanted shelves, and the grid.
typedef struct {
    int deliveries;
} State;

ENV_FN Robot *robots(const State *house) { return (Robot *)(house + 1); }

ENV_FN Place *orders(const State *house, const Params *params) {
    return (Place *)(robots(house) + params->agents);
}

ENV_FN uint8_t *grid(const State *house, const Params *params) {
    return (uint8_t *)(orders(house, params) + params->agents);
}

ENV_FN uint8_t *cell(const State *house, const Params *params, Place place) {
    return grid(house, params) + (place.y + BORDER) * STRIDE + place.x + BORDER;
}

ENV_FN bool same(Place a, Place b) { return a.x == b.x && a.y == b.y; }
ENV_FN Place station(const Params *params, int x) {
    int column = x / BLOCK_X < params->columns ? x / BLOCK_X : params->columns - 1;
    return (Place){column * BLOCK_X + AISLE, HEIGHT - 1};
}

// Marks a random cell that has the bits `needed` and lacks `mark`. At most a quarter of the shelves
// are wanted or away, and there are more cells than robots, so there always is one.
ENV_FN Place claim(State *house, const Params *params, int needed, int mark, Rng *rng) {
    for (int tries = 0, i = 0;; tries++) {
        i = tries < 64 ? pf_below(rng, WIDTH * HEIGHT) : (i + 1) % (WIDTH * HEIGHT);
        Place place = {i % WIDTH, i / WIDTH};
        uint8_t *here = cell(house, params, place);
        if ((*here & (needed | mark)) != needed) continue;
        *here |= mark;
        return place;
    }
}

ENV_FN bool is_rack(int x, int y) { return x % BLOCK_X >= AISLE && y % BLOCK_Y >= AISLE; }

ENV_FN void reset(State *house, const Params *params, Rng *rng) {
    pf_fill(grid(house, params), WALL, CELLS);
    for (int y = 0; y < HEIGHT; y++)
        for (int x = 0; x < WIDTH; x++)
            *cell(house, params, (Place){x, y}) = y < HEIGHT - 1 && is_rack(x, y) ? SHELF : 0;
    for (int x = 0; x < WIDTH; x++) *cell(house, params, station(params, x)) = STATION;
    for (int agent = 0; agent < params->agents; agent++) {
        robots(house)[agent].at = claim(house, params, 0, ROBOT, rng);
        orders(house, params)[agent] = claim(house, params, SHELF, WANTED, rng);
    }
}

ENV_FN int obstacles(const Robot *robot) { return robot->job == FETCHING ? WALL : WALL | SHELF; }

// This and `drive` return the reward.
ENV_FN float lift_or_lower(State *house, const Params *params, Robot *robot, Rng *rng) {
    uint8_t *here = cell(house, params, robot->at);
    if (robot->job == FETCHING && *here & WANTED) {
        Place *order = orders(house, params);
        while (!same(*order, robot->at)) order++;
        *here = ROBOT;
        *order = claim(house, params, SHELF, WANTED, rng);
        robot->home = robot->at;
        robot->job = DELIVERING;
        return 0.25f;
    }
    if (robot->job == RETURNING && same(robot->at, robot->home)) {
        *here |= SHELF;
        robot->job = FETCHING;
        return 0.25f;
    }
    return 0.0f;
}

ENV_FN float drive(State *house, const Params *params, Robot *robot, int direction) {
    Place to = {robot->at.x + pf_step_x(direction), robot->at.y + pf_step_y(direction)};
    uint8_t *there = cell(house, params, to);
    if (*there & obstacles(robot)) return 0.0f;
    if (*there & ROBOT) return -params->collision_cost;
    *cell(house, params, robot->at) &= ~ROBOT;
    *there |= ROBOT;
    robot->at = to;
    if (!(*there & STATION) || robot->job != DELIVERING) return 0.0f;
    robot->job = RETURNING;
    house->deliveries++;
    return 1.0f;
}

ENV_FN bool step(State *house, const Params *params, const int *actions, Outcome *outcomes,
                 Rng *rng) {
    int agent = pf_below(rng, params->agents);
    for (int moved = 0; moved < params->agents; moved++) {
        Robot *robot = &robots(house)[agent];
        outcomes[agent].reward = actions[agent] == LIFT
                                     ? lift_or_lower(house, params, robot, rng)
                                     : drive(house, params, robot, actions[agent]);
        agent = agent + 1 < params->agents ? agent + 1 : 0;
    }
    return false;
}

// The nearest wanted shelf, a station near by, or the shelf's home, as the robot's job requires.
ENV_FN Place goal(const State *house, const Params *params, const Robot *robot) {
    if (robot->job == DELIVERING) return station(params, robot->at.x);
    if (robot->job == RETURNING) return robot->home;
    const Place *wanted = orders(house, params);
    int best = 0x7fffffff; // the distance, with the order's index in the 10 bits below it
    for (int i = 0; i < params->agents; i++) {
        int rank = pf_moves(wanted[i].x - robot->at.x, wanted[i].y - robot->at.y) << 10 | i;
        best = rank < best ? rank : best;
    }
    return wanted[best & 1023];
}

ENV_FN void observe(const State *house, const Params *params, int agent, float *obs) {
    const Robot *robot = &robots(house)[agent];
    Place target = goal(house, params, robot);
    int x = target.x - robot->at.x, y = target.y - robot->at.y;
    obs[0] = (float)x / (float)WIDTH;
    obs[1] = (float)y / (float)HEIGHT;
    obs[2] = (float)((x > 0) - (x < 0));
    obs[3] = (float)((y > 0) - (y < 0));
    obs[4] = (float)((x | y) == 0);
    for (int job = 0; job < 3; job++) obs[5 + job] = (float)(robot->job == job);

    uint8_t view[VIEW * VIEW];
    const uint8_t *corner = cell(house, params, robot->at) - BORDER * (STRIDE + 1);
    for (int row = 0; row < VIEW; row++) pf_copy(view + row * VIEW, corner + row * STRIDE, VIEW);
    int solid = obstacles(robot);
    for (int i = 0; i < VIEW * VIEW; i++) {
        obs[8 + i] = (float)((view[i] & solid) != 0);
        obs[8 + VIEW * VIEW + i] = (float)((view[i] & ROBOT) != 0);
    }
}

ENV_FN Range observation_range(const Params *params, int index) {
    return pf_range(index < 4 ? -1.0f : 0.0f, 1.0f);
}

#define ENV_HAS_DRAW
#define ENV_FPS 8
#define ENV_KEYS "up=0 right=1 down=2 left=3 space=4"

ENV_FN void draw(const State *house, const Params *params, Canvas *canvas) {
    pf_view(canvas, -1, -2.6f, WIDTH, HEIGHT);
    pf_box(canvas, pf_point(0.5f * (WIDTH - 1), 0.5f * (HEIGHT - 1)), WIDTH + 0.3f, HEIGHT + 0.3f,
           0.4f, PF_PANEL);
    pf_number(canvas, pf_point(0.5f * (WIDTH - 1), -1.6f), 0.9f, house->deliveries, PF_GREEN);
    for (int i = 0; i < WIDTH * HEIGHT; i++) {
        Place place = {i % WIDTH, i / WIDTH};
        int bits = *cell(house, params, place);
        Colour colour = bits & STATION  ? PF_GREEN
                        : bits & WANTED ? PF_GOLD
                        : bits & SHELF  ? PF_SLATE
                                        : PF_NIGHT;
        if (bits & STATION || (place.y < HEIGHT - 1 && is_rack(place.x, place.y)))
            pf_box(canvas, pf_point(place.x, place.y), 0.88f, 0.88f, 0.12f, colour);
    }
    for (int agent = 0; agent < params->agents; agent++) {
        const Robot *robot = &robots(house)[agent];
        Point centre = pf_point(robot->at.x, robot->at.y);
        pf_disc(canvas, centre, 0.47f, agent == 0 ? PF_CORAL : PF_TEAL);
        Colour load = robot->job == DELIVERING ? PF_GOLD : PF_SLATE;
        if (robot->job == FETCHING) continue;
        pf_box(canvas, centre, 0.62f, 0.62f, 0.1f, PF_NIGHT);
        pf_box(canvas, centre, 0.5f, 0.5f, 0.06f, load);
    }
}
