// Generates a world: grassland around the start, and lakes, woods and mountains from smooth noise.
#pragma once

#include "state.h"

// Value noise from -1 to 1, made a row at a time between two rows of a random lattice.
typedef struct {
    float above[SIDE], below[SIDE];
} Noise;

enum { LAKES, RANGES, ROUGHNESS, WOODS, CAVES, ORES, NOISES };

// The stream's number at an index, so that a row of them vectorises.
ENV_FN float number_at(Rng stream, int index) {
    stream.counter = (uint32_t)index;
    return pf_uniform(&stream, -1, 1);
}

ENV_FN float blend(float from, float to, float share) {
    return from + (to - from) * (share * share * (3 - 2 * share));
}

// Writes row `y`, which must follow the last one. The lattice's spacing is 2 to the `scale`.
ENV_FN void noise_row(Noise *noise, Rng stream, int field, int scale, int y, float *row) {
    const int spacing = 1 << scale, within = y & (spacing - 1);
    for (int pass = y == 0 ? 0 : 1; pass < 2 && within == 0; pass++) {
        const int first = (field * 2 * SIDE + (y >> scale) + pass) * 2 * SIDE;
        for (int x = 0; x < SIDE; x++) {
            int corner = first + (x >> scale);
            noise->above[x] = noise->below[x];
            noise->below[x] = blend(number_at(stream, corner), number_at(stream, corner + 1),
                                    (float)(x & (spacing - 1)) / (float)spacing);
        }
    }
    for (int x = 0; x < SIDE; x++)
        row[x] = blend(noise->above[x], noise->below[x], (float)within / (float)spacing);
}

// `luck` is uniform from -1 to 1. Later rules override earlier ones.
ENV_FN int choose_terrain(const float (*noise)[SIDE], int x, int y, float luck) {
    float rough = noise[ROUGHNESS][x], ore = noise[ORES][x], cave = noise[CAVES][x];
    float from_start =
        pf_sqrt((float)((x - SIDE / 2) * (x - SIDE / 2) + (y - SIDE / 2) * (y - SIDE / 2)));
    float homeliness = pf_clamp(0.25f * (6.5f + 1.5f * rough - from_start), 0, 1);
    float wet = noise[LAKES][x] + 0.35f * rough - 2 * homeliness;
    float high = noise[RANGES][x] - 0.35f * rough - 0.3f * pf_max(wet, 0) - 3 * homeliness;

    int low = (noise[WOODS][x] > -0.1f) & (luck > 0.6f) & (homeliness < 0.7f) ? TREE : GRASS;
    low = wet > 0.17f ? (int)SAND : low;
    low = wet > 0.25f ? (int)WATER : low;
    int rock = (high > 0.3f) & (ore < -0.6f) ? LAVA : STONE;
    rock = (high > 0.2f) & (luck < -0.99f) ? (int)DIAMOND : rock;
    rock = (ore > -0.3f) & (luck > 0.82f) ? (int)COAL : rock;
    rock = (ore > 0.35f) & (luck > 0.6f) & (luck <= 0.82f) ? (int)IRON : rock;
    rock = (high > 0.3f) & ((cave > 0.35f) | (pf_abs(cave + 0.2f) < 0.07f)) ? (int)PATH : rock;
    return high > 0.15f ? rock : low;
}

ENV_FN void generate(State *world, Rng *rng) {
    const int scales[NOISES] = {3, 4, 2, 3, 3, 2};
    uint64_t seed = pf_random(rng);
    const Rng stream = pf_seeded_rng(seed << 32 | pf_random(rng));
    Noise noises[NOISES];
    float rows[NOISES][SIDE];
    pf_fill(noises, 0, sizeof noises);
    for (int y = 0; y < SIDE; y++) {
        for (int field = 0; field < NOISES; field++)
            noise_row(&noises[field], stream, field, scales[field], y, rows[field]);
        uint8_t *cells = world->cells + index_of((Place){0, y});
        for (int x = 0; x < SIDE; x++)
            cells[x] = (uint8_t)choose_terrain((const float (*)[SIDE])rows, x, y,
                                               number_at(stream, -1 - y * SIDE - x));
    }
}
