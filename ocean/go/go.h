// Go, on a 9 x 9 board by default, with area scoring and positional superko.
//
// A coin decides who has Black, and so starts. A move may not be suicide, nor bring back any
// earlier position; such moves are masked out, and an agent that plays one all the same loses. The
// game ends after two passes in a row, or twice as many moves as there are points. Each side then
// scores its stones and the empty regions that only it touches, so dead stones must be captured
// first. White adds `komi`. The winner gets +1 and the loser -1.
#include "env.h"

#define ENV_LAYOUT RECORDS
#define ENV_AGENTS 2
// three pairs of planes, with the agent's own colour first: stones; how many stones, up to 8, a
// move at each point would capture; and eyes, which are empty points among safe stones. Then the
// last move, or all ones after a pass; and all ones for Black
#define ENV_OBS_SHAPE 8, params->size, params->size
#define ENV_OBS_BYTES
#define ENV_ACTIONS (POINTS + 1) // the points, row by row, and last a pass
#define ENV_MAX_STEPS 1000       // more than any game takes
#define ENV_STATE_BYTES \
    (sizeof(State) + SPOTS * sizeof(Spot) + HISTORY * 8 + (LEGAL + 1) * POINTS + 1)
#define ENV_HAS_LEGAL
#define ENV_HAS_STATUS
#define ENV_PARAMS(P)                                               \
    P(Size, size, 9, 2, 19, "points along each side")               \
    P(float, komi, 7.5, -361, 361, "points added to White's score") \
    P(float, margin, 0, 0, 10, "a further reward for the lead, as a share of the board")
DECLARE_PARAMS();

#define ENV_METRICS(M)                                             \
    M(black_won, "1 if Black won, or was ahead when time ran out") \
    M(black_lead, "in points, after komi")                         \
    M(moves, "passes too")                                         \
    M(captures, "stones, of both colours")
DECLARE_METRICS();

#include "board.h"

enum { STONES = 0, CAPTURES = 2, EYES = 4, LEGAL = 6 }; // planes; all but the last are in pairs

ENV_FN uint8_t *plane(const State *game, const Params *params, int index) {
    return (uint8_t *)(history(game, params) + HISTORY) + index * POINTS;
}

// Fills in the planes, after each move.
ENV_FN void survey(State *game, const Params *params) {
    const Spot *board = spots(game);
    const int mover = game->mover, size = params->size;
    enum { SAFE = 1, IN_ATARI = 4, OPEN = 16 }; // the first two are shifted by a stone's colour
    uint8_t kinds[20 * 21 + 1], *planes = plane(game, params, 0);
    pf_fill(planes + CAPTURES * POINTS, 0, 2 * POINTS);
    for (int spot = 0; spot < SPOTS; spot++) {
        const Spot *chain = &board[board[spot].first];
        int colour = board[spot].colour, atari = in_atari(chain) & (colour < EMPTY);
        kinds[spot] = (uint8_t)(((colour < EMPTY) * SAFE + atari * (IN_ATARI - SAFE)) << colour |
                                (colour == EMPTY) * OPEN);
        if (!(atari & (board[spot].first == spot))) continue;
        int liberty = chain->liberty_sum / chain->liberties - spot_at(params, 0, 0);
        uint8_t *count = planes + (CAPTURES + 1 - colour) * POINTS + liberty - liberty / STRIDE;
        *count = (uint8_t)(*count + chain->stones < 8 ? *count + chain->stones : 8);
    }
    const int lives = OPEN | SAFE << mover | IN_ATARI << (1 - mover);
    for (int y = 0; y < size; y++) {
        for (int x = 0; x < size; x++) {
            const int spot = spot_at(params, x, y), point = y * size + x;
            int around =
                kinds[spot - STRIDE] | kinds[spot - 1] | kinds[spot + 1] | kinds[spot + STRIDE];
            around = kinds[spot] == OPEN ? around : 0;
            for (int colour = BLACK; colour <= WHITE; colour++) {
                planes[(STONES + colour) * POINTS + point] = board[spot].colour == colour;
                planes[(EYES + colour) * POINTS + point] = around == SAFE << colour;
            }
            planes[LEGAL * POINTS + point] = (around & lives) != 0;
            if (((around & lives) != 0) & board[spot].has_held[mover])
                planes[LEGAL * POINTS + point] = !repeats(game, params, spot, mover);
        }
    }
    planes[LEGAL * POINTS + POINTS] = true;
}

ENV_FN void reset(State *game, const Params *params, Rng *rng) {
    game->black = pf_below(rng, 2);
    for (int spot = 0; spot < SPOTS; spot++) spots(game)[spot].colour = EDGE;
    for (int y = 0; y < params->size; y++)
        for (int x = 0; x < params->size; x++) spots(game)[spot_at(params, x, y)].colour = EMPTY;
    survey(game, params);
}

// Black's lead. A forfeit loses the whole board.
ENV_FN float result(const State *game, const Params *params) {
    if (game->forfeited) return (float)(game->mover == BLACK ? -POINTS : POINTS);
    return (float)black_lead(game, params) - params->komi;
}

ENV_FN bool step(State *game, const Params *params, const int *actions, Outcome *outcomes,
                 Rng *rng) {
    const int move = actions[game->black ^ game->mover];
    game->forfeited = !plane(game, params, LEGAL)[move];
    if (!game->forfeited) {
        if (move < POINTS)
            place_stone(game, params, spot_at(params, move % params->size, move / params->size),
                        game->mover);
        game->passes = move < POINTS ? 0 : game->passes + 1;
        game->last_move = move;
        game->moves++;
        game->mover ^= 1;
        survey(game, params);
        if (game->passes < 2 && game->moves < 2 * POINTS) return false;
    }
    float lead = result(game, params);
    float reward = (float)((lead > 0) - (lead < 0)) + params->margin * lead / (float)POINTS;
    outcomes[game->black].reward = reward;
    outcomes[1 - game->black].reward = 0.0f - reward;
    return true;
}

ENV_FN Status status(const State *game, const Params *params, int agent) {
    return (agent ^ game->black) == game->mover ? ACTING : WAITING;
}

ENV_FN void legal(const State *game, const Params *params, int agent, bool *mask) {
    pf_copy(mask, plane(game, params, LEGAL), POINTS + 1);
}

ENV_FN void observe(const State *game, const Params *params, int agent, uint8_t *obs) {
    const int colour = agent ^ game->black;
    for (int index = 0; index < LEGAL; index++)
        pf_copy(obs + index * POINTS, plane(game, params, index ^ colour), POINTS);
    pf_fill(obs + 6 * POINTS, game->passes > 0, POINTS);
    if (game->moves && !game->passes) obs[6 * POINTS + game->last_move] = 1;
    pf_fill(obs + 7 * POINTS, colour == BLACK, POINTS);
}

ENV_FN Range observation_range(const Params *params, int index) {
    return pf_range(0, index / POINTS / 2 * 2 == CAPTURES ? 8 : 1);
}

ENV_FN void measure(const State *game, const Params *params, Metrics *metrics) {
    metrics->black_lead = result(game, params);
    metrics->black_won = (float)(metrics->black_lead > 0);
    metrics->moves = (float)game->moves;
    metrics->captures = (float)game->captures;
}

#define ENV_HAS_DRAW
#define ENV_FPS 4
#define ENV_KEYS "space=cursor p=-1"

// The disc in the corner has agent 0's colour.
ENV_FN void draw(const State *game, const Params *params, Canvas *canvas) {
    const Colour colours[] = {PF_NIGHT, PF_WHITE};
    const float size = params->size, last = size - 1;
    pf_view(canvas, -1, -1, size, size);
    pf_box(canvas, pf_point(last / 2, last / 2), size + 0.8f, size + 0.8f, 0.2f, 0xd9a95b);
    for (int i = 0; i < params->size; i++) {
        pf_line(canvas, pf_point(i, 0), pf_point(i, last), 0.04f, 0x5c4320);
        pf_line(canvas, pf_point(0, i), pf_point(last, i), 0.04f, 0x5c4320);
    }
    pf_disc(canvas, pf_point(-0.62f, -0.62f), 0.16f, colours[game->black]);
    for (int point = 0; point < POINTS; point++) {
        Point at = pf_point(point % params->size, point / params->size);
        for (int colour = BLACK; colour <= WHITE; colour++)
            if (plane(game, params, STONES + colour)[point])
                pf_disc(canvas, at, 0.47f, colours[colour]);
        if (game->moves && point == game->last_move) pf_ring(canvas, at, 0.22f, 0.07f, PF_CORAL);
    }
}
