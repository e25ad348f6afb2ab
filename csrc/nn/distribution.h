// A distribution over the actions of one tile: a categorical for each discrete part of the action,
// and a Gaussian for each continuous one. Its functions are in nn/kernels.h.
#pragma once

#include "env/random.h"
#include "nn/tile.h"

// An action has a column for each part, the discrete ones first.
typedef struct {
    int discrete, continuous;
    const int32_t *choices; // [discrete]
    int logits;             // the sum of the choices
} pf_action_parts;

typedef struct {
    pf_action_parts parts;
    pf_column *outputs;          // a network's: logits, then means
    pf_column *probs;            // [logits], working memory
    const pf_flag_column *legal; // [logits], or null if every choice is legal
    const float *log_std;        // [continuous]
} pf_distribution;

// Sample i's random numbers depend on the key and on counters[i] alone.
typedef struct {
    uint64_t key;
    uint32_t counters[PF_TILE];
} pf_noise;

// One of a key's independent streams. Sampling takes one for each part of the action, from 0 up.
static inline Rng pf_stream(uint64_t key, int64_t index) {
    return pf_seeded_rng(key + (uint64_t)index);
}
