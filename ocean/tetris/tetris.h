// Tetris: steer falling pieces, one move a step, to fill whole rows.
//
// A full row vanishes and gives +1. The piece falls a row every `gravity` steps, and locks when it
// cannot. A piece that has no room to turn is nudged by one cell left, right or up, and the long
// one by two cells sideways. Pieces come in shuffled bags of all seven. One can be held, in
// exchange for the held one, once for each piece that locks. The game ends when a piece locks above
// the well or a new one has no room.
#include "env.h"
#include "well.h"

#define PREVIEW 3
#define REACH 6 // the surface is observed this far on each side of the piece
#define SURFACE (2 * REACH + 3)

typedef struct {
    uint8_t step[7]; // to the next column's height: one-hot, from 3 or more down to 3 or more up
    uint8_t is_wall;
    uint8_t height; // above the lowest column, up to 8
} Column;

typedef struct {
    uint8_t cells[HEIGHT][WIDTH];
    uint8_t piece[KINDS][4], x[WIDTH + MARGIN], y[SKY + HEIGHT], steps_to_fall;
    uint8_t held[KINDS], may_hold, next[PREVIEW][KINDS];
    uint8_t drop_leaves_gap, drop_fills_rows, drop_height;
    Column surface[SURFACE];
} Observation;

#define ENV_LAYOUT RECORDS
// the 20 x 10 well; the piece, its place, the held one and the next three, one-hot; what a drop
// would do; and the shape of the surface around the piece
#define ENV_OBS_SHAPE (int)sizeof(Observation)
#define ENV_OBS_BYTES
// wait, left, right, turn clockwise, turn anticlockwise, one row down, drop, hold
#define ENV_ACTIONS 8
#define ENV_MAX_STEPS 5000
#define ENV_PARAMS(P)                                             \
    P(int, gravity, 4, 1, 60, "steps between a piece's falls")    \
    P(float, piece_reward, 0, 0, 10, "for each piece that locks") \
    P(float, hole_cost, 0, 0, 10, "for each cell that is covered over; repaid when it is uncovered")
#define ENV_DATA(D)                                                                           \
    D(uint8_t, board, PF_OPTIONAL, 0, 1, "the blocks that a game starts with", HEIGHT, WIDTH) \
    D(uint8_t, pieces, PF_OPTIONAL, 0, 6, "a cycle in place of the bags: 0 to 6 for IOTSZJL", \
      PF_ANY)
DECLARE_PARAMS_AND_DATA();

#define ENV_METRICS(M)                         \
    M(lines, "rows cleared")                   \
    M(pieces, "pieces locked")                 \
    M(tetrises, "clears of four rows at once") \
    M(holes, "covered cells at the end")
DECLARE_METRICS();

enum { WAIT, LEFT, RIGHT, CLOCKWISE, ANTICLOCKWISE, DOWN, DROP, HOLD };

typedef struct {
    Well well;
    Piece piece;
    int steps_to_fall;
    int held, has_held; // -1 for none; and whether it was exchanged since the last lock
    int next[PREVIEW], dealt;
    uint8_t bag[KINDS];
    int lines, pieces, tetrises;
    int lowest;                                   // of the heights
    Column surface[WIDTH + 2 * (REACH + MARGIN)]; // as it is observed, with walls on both sides
} State;

ENV_FN int deal(State *game, const Params *params, Rng *rng) {
    int turn = game->dealt++, cycle = params->pieces.shape[0];
    if (cycle) return pieces_at(params, turn % cycle);
    int place = turn % KINDS, pick = place + pf_below(rng, KINDS - place), kind = game->bag[pick];
    game->bag[pick] = game->bag[place];
    game->bag[place] = (uint8_t)kind;
    return kind;
}

ENV_FN int take_next(State *game, const Params *params, Rng *rng) {
    int kind = game->next[0];
    for (int i = 1; i < PREVIEW; i++) game->next[i - 1] = game->next[i];
    game->next[PREVIEW - 1] = deal(game, params, rng);
    return kind;
}

// Returns whether it has room.
ENV_FN bool bring_in(State *game, const Params *params, int kind) {
    game->piece = (Piece){kind, 0, 3, -1};
    game->steps_to_fall = params->gravity;
    return fits(&game->well, game->piece);
}

ENV_FN void survey(State *game) {
    const uint8_t *heights = game->well.heights;
    int lowest = HEIGHT;
    for (int x = 0; x < WIDTH; x++) lowest = heights[x] < lowest ? heights[x] : lowest;
    game->lowest = lowest;
    Column *columns = game->surface + REACH + MARGIN;
    pf_fill(columns, 0, WIDTH * sizeof(Column));
    for (int x = 0; x < WIDTH; x++) {
        int rise = x + 1 < WIDTH ? heights[x + 1] - heights[x] : 3, height = heights[x] - lowest;
        rise = rise < -3 ? -3 : rise;
        columns[x].step[3 + (rise > 3 ? 3 : rise)] = 1;
        columns[x].height = (uint8_t)(height < 8 ? height : 8);
    }
}

ENV_FN void reset(State *game, const Params *params, Rng *rng) {
    empty_well(&game->well);
    if (params->board.shape[0]) {
        for (int i = 0; i < HEIGHT * WIDTH; i++)
            if (board_at(params, i / WIDTH, i % WIDTH))
                add_block(&game->well, i % WIDTH, i / WIDTH, 1 + KINDS);
        clear_rows(&game->well);
    }
    for (int x = 0; x < WIDTH + 2 * (REACH + MARGIN); x++) game->surface[x].is_wall = 1;
    survey(game);
    for (int kind = 0; kind < KINDS; kind++) game->bag[kind] = (uint8_t)kind;
    for (int i = 0; i < PREVIEW; i++) game->next[i] = deal(game, params, rng);
    game->held = -1;
    if (!bring_in(game, params, take_next(game, params, rng)))
        game->piece.y = -2; // over a full board
}

// Returns whether it had room.
ENV_FN bool move(State *game, int x, int y, int turns) {
    Piece piece = game->piece;
    Piece moved = {piece.kind, (piece.turns + turns) % 4, piece.x + x, piece.y + y};
    if (!fits(&game->well, moved)) return false;
    game->piece = moved;
    return true;
}

ENV_FN void turn(State *game, int turns) {
    const int nudges[][2] = {{0, 0}, {-1, 0}, {1, 0}, {0, -1}, {-2, 0}, {2, 0}};
    for (int i = 0; i < (game->piece.kind == 0 ? 6 : 4); i++)
        if (move(game, nudges[i][0], nudges[i][1], turns)) return;
}

ENV_FN Outcome lock(State *game, const Params *params, Rng *rng) {
    Well *well = &game->well;
    int lines = full_rows(well, game->piece), holes_before = holes(well);
    bool inside = add_piece(well, game->piece);
    if (lines) clear_rows(well);
    survey(game);
    game->lines += lines;
    game->tetrises += lines == 4;
    game->pieces++;
    game->has_held = false;
    bool has_room = bring_in(game, params, take_next(game, params, rng));
    float cost = params->hole_cost * (float)(holes(well) - holes_before);
    float reward = (float)lines + params->piece_reward - cost;
    return (Outcome){.reward = reward, .terminated = !inside || !has_room};
}

ENV_FN Outcome step(State *game, const Params *params, int action, Rng *rng) {
    if (action == HOLD && !game->has_held) {
        int kind = game->held < 0 ? take_next(game, params, rng) : game->held;
        game->held = game->piece.kind;
        game->has_held = true;
        return (Outcome){.reward = 0.0f, .terminated = !bring_in(game, params, kind)};
    }
    if (action == CLOCKWISE || action == ANTICLOCKWISE)
        turn(game, action == CLOCKWISE ? 1 : 3);
    else
        move(game, (action == RIGHT) - (action == LEFT), 0, 0);
    if (action == DROP) game->piece = dropped(&game->well, game->piece);
    if (action == DROP || action == DOWN || --game->steps_to_fall == 0) {
        game->steps_to_fall = params->gravity;
        if (!move(game, 0, 1, 0)) return lock(game, params, rng);
    }
    return (Outcome){.reward = 0.0f, .terminated = false};
}

ENV_FN void observe(const State *game, const Params *params, uint8_t *obs) {
    Observation *__restrict seen = (Observation *)obs;
    const Well *well = &game->well;
    const Piece piece = game->piece, drop = dropped(well, piece);
    pf_fill(seen, 0, sizeof(Observation));
    const uint8_t *cells = (const uint8_t *)well->cells;
    for (int i = 0; i < HEIGHT * WIDTH; i++) ((uint8_t *)seen)[i] = cells[i] != 0;
    seen->piece[piece.kind][piece.turns] = seen->x[piece.x + MARGIN] = seen->y[piece.y + SKY] = 1;
    seen->steps_to_fall = (uint8_t)game->steps_to_fall;
    if (game->held >= 0) seen->held[game->held] = 1;
    seen->may_hold = !game->has_held;
    for (int i = 0; i < PREVIEW; i++) seen->next[i][game->next[i]] = 1;

    uint64_t bits = piece_bits(drop);
    int height = HEIGHT - drop.y - game->lowest;
    seen->drop_leaves_gap = (bits & ~(bits >> 16) & ~well_bits(well, drop.y + 1)) != 0;
    seen->drop_fills_rows = (uint8_t)full_rows(well, drop);
    seen->drop_height = (uint8_t)(height < 0 ? 0 : height < 8 ? height : 8);
    pf_copy(seen->surface, game->surface + piece.x + MARGIN, sizeof seen->surface);
}

ENV_FN Range observation_range(const Params *params, int index) {
    return pf_range(0, index < HEIGHT * WIDTH ? 1 : 60);
}

ENV_FN void measure(const State *game, const Params *params, Metrics *metrics) {
    metrics->lines = (float)game->lines;
    metrics->pieces = (float)game->pieces;
    metrics->tetrises = (float)game->tetrises;
    metrics->holes = (float)holes(&game->well);
}

#include "picture.h"
