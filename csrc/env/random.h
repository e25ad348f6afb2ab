// Counter-based random numbers in 32-bit operations. Draw once a statement: C leaves the order of
// two calls in one expression to the compiler.
#pragma once

#include "types.h"

typedef struct {
    uint32_t key0, key1, counter;
} Rng;

ENV_FN Rng pf_seeded_rng(uint64_t seed) {
    seed += 0x9e3779b97f4a7c15ull;
    seed = (seed ^ seed >> 30) * 0xbf58476d1ce4e5b9ull;
    seed = (seed ^ seed >> 27) * 0x94d049bb133111ebull;
    seed ^= seed >> 31;
    Rng rng = {(uint32_t)seed, (uint32_t)(seed >> 32), 0};
    return rng;
}

// A keyed permutation of the counter. key0 enters twice, so that no stream is a shift of another.
ENV_FN uint32_t pf_random(Rng *rng) {
    uint32_t x = rng->counter * 0x9e3779b9u + rng->key0;
    x = (x ^ x >> 16) * 0x7feb352du ^ rng->key1;
    x = (x ^ x >> 15) * 0x846ca68bu + rng->key0;
    x = (x ^ x >> 16) * 0x7feb352du;
    rng->counter++;
    rng->key1 += rng->counter == 0; // a new permutation once this one is used up
    return x ^ x >> 15;
}

// Uniform from `low` to `high`, in 2^24 steps.
ENV_FN float pf_uniform(Rng *rng, float low, float high) {
    return low + (high - low) * ((float)(int32_t)(pf_random(rng) >> 8) * (1.0f / 16777216));
}

// Uniform among 0 to count - 1, for a positive count.
ENV_FN int pf_below(Rng *rng, int count) {
    return (int)((uint64_t)pf_random(rng) * (uint32_t)count >> 32);
}
