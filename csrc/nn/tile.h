// Samples go through a network a tile at a time, so that their activations stay in cache.
#pragma once

#include <stddef.h>
#include <stdint.h>

enum {
    PF_TILE = 64,   // samples
    PF_VECTOR = 16, // floats in the widest vector; every instruction set pads to this
};

// One value for each sample of a tile. Those past the tile's samples are leftovers.
typedef float pf_column[PF_TILE];
typedef uint8_t pf_flag_column[PF_TILE];

// `count` rounded up to a multiple of `unit`.
static inline size_t pf_round_up(size_t count, size_t unit) {
    return (count + unit - 1) / unit * unit;
}
