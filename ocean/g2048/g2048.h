// 2048: slide the tiles of a 4 x 4 board to merge equal ones, for as long as a move is left.
//
// A move slides every tile as far as it goes. Two equal tiles that meet become one of twice the
// value, nearest the wall first and once a move, and the reward is the sum of the tiles so made.
// Then a 2, or one time in ten a 4, appears on a random empty cell. A move that would change
// nothing is masked out; if it is played all the same, nothing happens and the reward is 0.
#include "env.h"

#define ENV_LAYOUT LANES
// four planes: each tile's exponent (0 for none), whether the cell is empty, and whether the next
// tile below it, or to its right, is its equal
#define ENV_OBS_SHAPE 4, 4, 4
#define ENV_OBS_BYTES
#define ENV_ACTIONS 4 // up, right, down, left
#define ENV_HAS_LEGAL
#define ENV_MAX_STEPS 100000
#define ENV_PARAMS(P) P(float, four_chance, 0.1, 0, 1, "that a new tile is a 4")
DECLARE_PARAMS();

enum { UP, RIGHT, DOWN, LEFT };

// A row is four exponents, a byte each with the leftmost lowest, so one operation works on all four
// columns. A set of columns is a row with 0xff in their bytes.
typedef uint32_t Row;
#define ONES 0x01010101u

typedef struct {
    Row rows[4];
} Board;

typedef struct {
    Board board;
    int moves; // a bit for each legal one
} State;

ENV_FN int cell(Row row, int x) { return (int)(row >> 8 * x & 255); }
ENV_FN Row filled(Row row) { return ((row + 127 * ONES) >> 7 & ONES) * 255; }
ENV_FN Row pairs(Row a, Row b) { return filled(a) & ~filled(a ^ b); }
ENV_FN Row blend(Row columns, Row inside, Row outside) {
    return (inside & columns) | (outside & ~columns);
}

ENV_FN Board transposed(Board board) {
    Board swapped, result; // swap within the 2 x 2 blocks, and then swap the blocks
    PF_UNROLLED
    for (int y = 0; y < 4; y += 2) {
        swapped.rows[y] = blend(0x00ff00ffu, board.rows[y], board.rows[y + 1] << 8);
        swapped.rows[y + 1] = blend(0x00ff00ffu, board.rows[y] >> 8, board.rows[y + 1]);
    }
    PF_UNROLLED
    for (int y = 0; y < 2; y++) {
        result.rows[y] = blend(0xffffu, swapped.rows[y], swapped.rows[y + 2] << 16);
        result.rows[y + 2] = blend(0xffffu, swapped.rows[y] >> 16, swapped.rows[y + 2]);
    }
    return result;
}

ENV_FN Board transposed_if(bool wanted, Board board) {
    Board other = transposed(board);
    PF_UNROLLED
    for (int y = 0; y < 4; y++) other.rows[y] = wanted ? other.rows[y] : board.rows[y];
    return other;
}

ENV_FN Board upside_down_if(bool wanted, Board board) {
    Board other;
    PF_UNROLLED
    for (int y = 0; y < 4; y++) {
        Row own = board.rows[y], mirrored = board.rows[3 - y]; // both read, or clang gathers
        other.rows[y] = wanted ? mirrored : own;
    }
    return other;
}

// Removes row `y` from some columns, and moves what is below it up.
ENV_FN void close_up(Board *board, int y, Row columns) {
    PF_UNROLLED
    for (int i = 0; i < 4; i++)
        if (i >= y) board->rows[i] = blend(columns, i < 3 ? board->rows[i + 1] : 0, board->rows[i]);
}

// Returns the sum of the tiles made.
ENV_FN int slide_up(Board *board) {
    int score = 0;
    PF_UNROLLED
    for (int y = 2; y >= 0; y--) close_up(board, y, ~filled(board->rows[y]));
    PF_UNROLLED
    for (int y = 0; y < 3; y++) {
        Row merging = pairs(board->rows[y], board->rows[y + 1]);
        board->rows[y] += merging & ONES;
        close_up(board, y + 1, merging);
        PF_UNROLLED
        for (int x = 0; x < 4; x++) score += 1 << cell(board->rows[y] & merging, x) & ~1;
    }
    return score;
}

// The bits of UP and DOWN, where legal.
ENV_FN int vertical_moves(Board board) {
    Row up = 0, down = 0;
    PF_UNROLLED
    for (int y = 0; y < 3; y++) {
        Row above = board.rows[y], below = board.rows[y + 1];
        up |= pairs(above, below) | (filled(below) & ~filled(above));
        down |= pairs(above, below) | (filled(above) & ~filled(below));
    }
    return (up ? 1 << UP : 0) | (down ? 1 << DOWN : 0);
}

ENV_FN int legal_moves(Board board) {
    int sideways = vertical_moves(transposed(board));
    return vertical_moves(board) | (sideways >> UP & 1) << LEFT | (sideways >> DOWN & 1) << RIGHT;
}

ENV_FN void add_tile_if(bool wanted, Board *board, const Params *params, Rng *rng) {
    Row ranks[4]; // for each cell, how many are empty up to and including it
    int empty = 0;
    PF_UNROLLED
    for (int y = 0; y < 4; y++) {
        ranks[y] = ((~filled(board->rows[y]) & ONES) + (Row)empty) * ONES;
        empty = cell(ranks[y], 3);
    }
    Row chosen = (Row)(1 + pf_below(rng, empty ? empty : 1)) * ONES;
    Row tile = pf_uniform(rng, 0.0f, 1.0f) < params->four_chance ? 2 * ONES : ONES;
    PF_UNROLLED
    for (int y = 0; y < 4; y++)
        board->rows[y] |= (wanted ? tile : 0) & pairs(ranks[y], chosen) & ~filled(board->rows[y]);
}

ENV_FN void reset(State *game, const Params *params, Rng *rng) {
    add_tile_if(true, &game->board, params, rng);
    add_tile_if(true, &game->board, params, rng);
    game->moves = legal_moves(game->board);
}

// Every move is a move up, on a board turned to suit.
ENV_FN Outcome step(State *game, const Params *params, int action, Rng *rng) {
    bool sideways = action & 1, backwards = (action + 1) & 2;
    Board board = upside_down_if(backwards, transposed_if(sideways, game->board));
    int score = slide_up(&board);
    game->board = transposed_if(sideways, upside_down_if(backwards, board));
    add_tile_if(game->moves >> action & 1, &game->board, params, rng);
    game->moves = legal_moves(game->board);
    return (Outcome){.reward = (float)score, .terminated = game->moves == 0};
}

ENV_FN void legal(const State *game, const Params *params, bool *mask) {
    for (int move = 0; move < 4; move++) mask[move] = game->moves >> move & 1;
}

// 1 for each tile that equals the next one below it.
ENV_FN Board matches_below(Board board) {
    Board matches;
    Row next = 0;
    PF_UNROLLED
    for (int y = 3; y >= 0; y--) {
        matches.rows[y] = pairs(board.rows[y], next) & ONES;
        next = blend(filled(board.rows[y]), board.rows[y], next);
    }
    return matches;
}

ENV_FN void observe(const State *game, const Params *params, uint8_t *obs) {
    Board board = game->board, below = matches_below(board);
    Board right = transposed(matches_below(transposed(board)));
    PF_UNROLLED
    for (int y = 0; y < 4; y++) {
        Row empty = ~filled(board.rows[y]) & ONES;
        pf_copy(obs + 4 * y, &board.rows[y], 4);
        pf_copy(obs + 4 * y + 16, &empty, 4);
        pf_copy(obs + 4 * y + 32, &below.rows[y], 4);
        pf_copy(obs + 4 * y + 48, &right.rows[y], 4);
    }
}

ENV_FN Range observation_range(const Params *params, int index) {
    return pf_range(0, index < 16 ? 17 : 1); // no game on 16 cells gets past 2^17
}

#define ENV_HAS_DRAW
#define ENV_FPS 12
#define ENV_KEYS "up=0 right=1 down=2 left=3"

ENV_FN void draw(const State *game, const Params *params, Canvas *canvas) {
    const Colour colours[] = {PF_PANEL, 0x3a4863,  0x55688c, PF_BLUE,  PF_TEAL,   PF_GREEN,
                              PF_GOLD,  PF_ORANGE, PF_CORAL, 0xff8fd0, PF_VIOLET, PF_WHITE};
    pf_view(canvas, -0.6f, -0.6f, 3.6f, 3.6f);
    for (int i = 0; i < 16; i++) {
        int exponent = cell(game->board.rows[i / 4], i % 4);
        Point centre = pf_point(i % 4, i / 4);
        pf_box(canvas, centre, 0.92f, 0.92f, 0.09f, colours[exponent < 11 ? exponent : 11]);
        float height = exponent < 7 ? 0.34f : exponent < 10 ? 0.29f : exponent < 14 ? 0.24f : 0.18f;
        if (exponent)
            pf_number(canvas, centre, height, 1 << exponent, exponent < 3 ? PF_WHITE : PF_NIGHT);
    }
}
