// Stones, their chains and their liberties. The parameters have been declared already.
#pragma once

#define POINTS (params->size * params->size)
#define STRIDE (params->size + 1) // one column of edge serves both sides
#define SPOTS (STRIDE * (params->size + 2) + 1)
#define HISTORY (4 * POINTS) // room for twice the positions that a game can have

enum { BLACK, WHITE, EMPTY, EDGE };

// A place on the board or its edge. The first stone of a chain keeps the whole chain's figures.
// A liberty counts once for each stone that it touches; the sums tell whether they are all one.
typedef struct {
    uint64_t hash;
    int liberties, liberty_sum, liberty_squares;
    uint16_t first, next, stones; // `next` goes round the chain
    uint8_t colour;
    uint8_t has_held[2]; // whether a stone of each colour has ever stood here
} Spot;

// Followed by the spots, a hash table of every position so far, and the planes that are observed.
typedef struct {
    uint64_t hash;
    int black, mover; // an agent, and a colour
    int moves, passes, last_move;
    int captures;
    int forfeited; // by the mover
} State;

ENV_FN Spot *spots(const State *game) { return (Spot *)(game + 1); }

ENV_FN uint64_t *history(const State *game, const Params *params) {
    return (uint64_t *)(spots(game) + SPOTS);
}

ENV_FN int spot_at(const Params *params, int x, int y) { return (y + 1) * STRIDE + x + 1; }

ENV_FN int beside(const Params *params, int spot, int direction) {
    return spot + pf_step_x(direction) + STRIDE * pf_step_y(direction);
}

ENV_FN uint64_t stone_hash(int spot, int colour) {
    Rng mixed = pf_seeded_rng((uint64_t)(2 * spot + colour));
    return (uint64_t)mixed.key1 << 32 | mixed.key0;
}

// Where the table has this position, or else would put it. Only the empty board's hash is 0.
ENV_FN uint64_t *entry_for(const State *game, const Params *params, uint64_t hash) {
    uint64_t *table = history(game, params);
    int place = (int)((hash >> 32) * (uint64_t)HISTORY >> 32);
    while (table[place] && table[place] != hash) place = place + 1 < HISTORY ? place + 1 : 0;
    return &table[place];
}

ENV_FN bool in_atari(const Spot *chain) {
    return (int64_t)chain->liberties * chain->liberty_squares ==
           (int64_t)chain->liberty_sum * chain->liberty_sum;
}

// `change` is 1 or -1.
ENV_FN void count_liberty(Spot *chain, int spot, int change) {
    chain->liberties += change;
    chain->liberty_sum += change * spot;
    chain->liberty_squares += change * spot * spot;
}

// Tells the chains around a spot that it has been emptied or filled.
ENV_FN void tell_neighbours(Spot *board, const Params *params, int spot, int change) {
    for (int direction = 0; direction < 4; direction++) {
        const Spot *other = &board[beside(params, spot, direction)];
        if (other->colour < EMPTY) count_liberty(&board[other->first], spot, change);
    }
}

ENV_FN void join(Spot *board, int one, int other) {
    int large = board[one].stones >= board[other].stones ? one : other, small = one + other - large;
    Spot *kept = &board[large], *added = &board[small];
    kept->hash ^= added->hash;
    kept->stones += added->stones;
    kept->liberties += added->liberties;
    kept->liberty_sum += added->liberty_sum;
    kept->liberty_squares += added->liberty_squares;
    for (int stone = small; board[stone].first != large; stone = board[stone].next)
        board[stone].first = (uint16_t)large;
    uint16_t next = kept->next;
    kept->next = added->next;
    added->next = next;
}

ENV_FN void capture(State *game, const Params *params, int chain) {
    Spot *board = spots(game);
    const int stones = board[chain].stones;
    game->hash ^= board[chain].hash;
    game->captures += stones;
    for (int i = 0, stone = chain; i < stones; i++, stone = board[stone].next) {
        board[stone].colour = EMPTY;
        tell_neighbours(board, params, stone, 1);
    }
}

// The move must be legal.
ENV_FN void place_stone(State *game, const Params *params, int spot, int colour) {
    Spot *board = spots(game), *stone = &board[spot];
    stone->hash = stone_hash(spot, colour);
    stone->liberties = stone->liberty_sum = stone->liberty_squares = 0;
    stone->first = stone->next = (uint16_t)spot;
    stone->stones = stone->has_held[colour] = 1;
    stone->colour = (uint8_t)colour;
    game->hash ^= stone->hash;
    tell_neighbours(board, params, spot, -1);
    for (int direction = 0; direction < 4; direction++)
        if (board[beside(params, spot, direction)].colour == EMPTY)
            count_liberty(stone, beside(params, spot, direction), 1);
    for (int direction = 0; direction < 4; direction++) {
        const Spot *other = &board[beside(params, spot, direction)];
        if (other->colour == colour && other->first != stone->first)
            join(board, stone->first, other->first);
        else if (other->colour == 1 - colour && board[other->first].liberties == 0)
            capture(game, params, other->first);
    }
    *entry_for(game, params, game->hash) = game->hash;
}

// Whether a stone here, with its captures, would bring back an earlier position.
ENV_FN bool repeats(const State *game, const Params *params, int spot, int colour) {
    const Spot *board = spots(game);
    if (!board[spot].has_held[colour]) return false;
    uint64_t hash = game->hash ^ stone_hash(spot, colour);
    int taken[4];
    for (int direction = 0; direction < 4; direction++) {
        const Spot *other = &board[beside(params, spot, direction)];
        bool falls = other->colour == 1 - colour && in_atari(&board[other->first]);
        taken[direction] = falls ? other->first : 0;
        for (int earlier = 0; earlier < direction; earlier++)
            falls &= taken[earlier] != other->first;
        if (falls) hash ^= board[other->first].hash;
    }
    return *entry_for(game, params, hash) != 0;
}

// Black's area less White's: stones, and the empty regions that touch only one colour.
ENV_FN int black_lead(const State *game, const Params *params) {
    const Spot *board = spots(game);
    uint8_t reached[20 * 21 + 1]; // a bit for each colour that can be reached over empty spots
    for (int spot = 0; spot < SPOTS; spot++)
        reached[spot] = (uint8_t)(board[spot].colour < EMPTY ? 1 << board[spot].colour : 0);
    for (bool spreading = true; spreading;) {
        spreading = false;
        for (int spot = 0; spot < SPOTS; spot++) {
            if (board[spot].colour != EMPTY) continue;
            uint8_t before = reached[spot];
            for (int direction = 0; direction < 4; direction++)
                reached[spot] |= reached[beside(params, spot, direction)];
            spreading |= reached[spot] != before;
        }
    }
    int lead = 0;
    for (int spot = 0; spot < SPOTS; spot++) lead += (reached[spot] == 1) - (reached[spot] == 2);
    return lead;
}
