// Connect Four: two agents take turns to drop a disc, and four in a line wins.
//
// A coin decides who starts. The winner gets +1 and the loser -1; a full board is a draw and gives
// 0. A full column is masked out, and an agent that plays there all the same loses.
#include "env.h"

#define ROWS 6
#define COLUMNS 7
#define CELLS (ROWS * COLUMNS)

#define ENV_LAYOUT RECORDS
#define ENV_AGENTS 2
#define ENV_OBS_SHAPE 2, ROWS, COLUMNS // the agent's own discs, then the other's; row 0 is the top
#define ENV_OBS_BYTES
#define ENV_ACTIONS COLUMNS
#define ENV_HAS_LEGAL
#define ENV_HAS_STATUS
#define ENV_MAX_STEPS 100 // more than any game takes
#define ENV_PARAMS(P)
DECLARE_PARAMS();

// In a bitboard each column is a byte, from the bottom up. Its spare bits keep lines from wrapping.
typedef struct {
    uint64_t discs[2];
    int mover, moves;
    uint8_t heights[COLUMNS], open[COLUMNS];
    uint8_t planes[2][CELLS]; // the discs again, as they are observed
} State;

ENV_FN void reset(State *game, const Params *params, Rng *rng) {
    game->mover = pf_below(rng, 2);
    pf_fill(game->open, true, COLUMNS);
}

ENV_FN uint64_t fours(uint64_t discs, int stride) {
    uint64_t twos = discs & discs >> stride;
    return twos & twos >> 2 * stride;
}

ENV_FN bool has_line(uint64_t discs) {
    return (fours(discs, 1) | fours(discs, 7) | fours(discs, 8) | fours(discs, 9)) != 0;
}

ENV_FN bool award(Outcome *outcomes, int winner) {
    outcomes[winner].reward = 1.0f;
    outcomes[1 - winner].reward = -1.0f;
    return true;
}

ENV_FN bool step(State *game, const Params *params, const int *actions, Outcome *outcomes,
                 Rng *rng) {
    int mover = game->mover, column = actions[mover], height = game->heights[column];
    if (height == ROWS) return award(outcomes, 1 - mover);
    game->discs[mover] |= 1ull << (8 * column + height);
    game->planes[mover][(ROWS - 1 - height) * COLUMNS + column] = 1;
    game->heights[column]++;
    game->open[column] = height + 1 < ROWS;
    game->mover = 1 - mover;
    if (has_line(game->discs[mover])) return award(outcomes, mover);
    return ++game->moves == CELLS;
}

ENV_FN Status status(const State *game, const Params *params, int agent) {
    return agent == game->mover ? ACTING : WAITING;
}

ENV_FN void legal(const State *game, const Params *params, int agent, bool *mask) {
    pf_copy(mask, game->open, COLUMNS);
}

ENV_FN void observe(const State *game, const Params *params, int agent, uint8_t *obs) {
    pf_copy(obs, game->planes[agent], CELLS);
    pf_copy(obs + CELLS, game->planes[1 - agent], CELLS);
}

ENV_FN Range observation_range(const Params *params, int index) { return pf_range(0, 1); }

#define ENV_HAS_DRAW
#define ENV_FPS 3
#define ENV_KEYS "1=0 2=1 3=2 4=3 5=4 6=5 7=6"

ENV_FN void draw(const State *game, const Params *params, Canvas *canvas) {
    const Colour colours[] = {PF_GOLD, PF_CORAL};
    pf_view(canvas, -0.85f, -1.5f, 6.85f, 5.85f);
    pf_box(canvas, pf_point(3, 2.5f), 7.25f, 6.25f, 0.3f, 0x2f5fb5);
    for (int x = 0; x < COLUMNS; x++)
        pf_number(canvas, pf_point(x, -1.05f), 0.32f, x + 1, colours[game->mover]);
    for (int cell = 0; cell < CELLS; cell++) {
        Point centre = pf_point(cell % COLUMNS, cell / COLUMNS);
        pf_disc(canvas, centre, 0.42f, PF_NIGHT);
        for (int agent = 0; agent < 2; agent++) {
            if (!game->planes[agent][cell]) continue;
            pf_disc(canvas, centre, 0.39f, colours[agent]);
            pf_ring(canvas, centre, 0.26f, 0.04f, pf_faded(PF_NIGHT, 0.2f));
        }
    }
}
