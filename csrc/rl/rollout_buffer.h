// The buffer of an on-policy actor-critic: one rollout's transitions, called samples, in the order
// of their actions. It stores observations normalised, and keeps only the value of a last one.
#pragma once

#include "rl/actor_critic.h"

enum { PF_GROUP = PF_VECTOR }; // neighbouring samples that are shuffled as one

// What follows a sample, unless `next` holds the index of its agent's next sample.
enum {
    PF_NEXT_CUT = -1,     // the rollout's end; `target` holds the value to bootstrap from
    PF_NEXT_ENDED = -2,   // the episode's end; likewise, and 0 if it terminated
    PF_NEXT_OPEN = -3,    // not known yet
    PF_NEXT_DROPPED = -4, // never to be known; this and PF_NEXT_OPEN are not trained on
};

typedef struct {
    float *obs;     // [capacity][features], normalised
    float *actions; // [discrete + continuous][capacity], before scaling or clipping
    uint8_t *legal; // [logits][capacity]
    float *states;  // [capacity][state_size]: the policy's memory before it acted
    float *log_prob, *value, *reward, *advantage, *target;
    int32_t *next, *row;
} pf_samples;

// Over the samples that are trained on.
typedef struct {
    double samples, return_squares, advantages, advantage_squares, targets, target_squares;
} pf_gae_sums;

// The run of samples that a region's rows fill.
typedef struct {
    _Alignas(PF_ALIGNMENT) int32_t start;
    int32_t end, limit; // samples start to end - 1 are in use
    pf_feature_sums feature_sums;
    pf_gae_sums gae_sums;
} pf_buffer_region;

// A recurrent policy trains on sequences: runs of one agent's samples within an episode. Its groups
// are indices of `bundles`. A bundle is as many sequences as fit in a tile, or one that is longer.
typedef struct {
    int length;         // the most samples in a sequence
    int32_t *order;     // the samples, bundle by bundle. A sequence's first is written as ~sample
    int32_t *bundles;   // where each starts in `order`, and where the last one ends
    uint8_t *is_listed; // [capacity]: working memory
} pf_sequences;

typedef struct {
    pf_buffer buffer;
    pf_spec spec;
    const pf_actor_critic *policy;
    uint64_t seed;
    int64_t rollouts; // begun so far; with the seed, this keys the action noise and the shuffles
    size_t capacity;
    pf_samples samples;
    float *discounted; // [rows]: the running discounted return, for normalising rewards
    int32_t *groups;   // the first sample of each group, in the order of the minibatches
    int32_t num_groups;
    pf_sequences sequences;                // if the policy has a memory
    float advantage_mean, advantage_scale; // that standardise the advantages
    pf_buffer_region *regions;
} pf_rollout_buffer;

typedef struct {
    const int32_t *groups;
    int64_t count;
} pf_minibatch;

// Part `index` of `parts` nearly equal ones.
static inline pf_minibatch pf_minibatch_part(pf_minibatch whole, int64_t index, int64_t parts) {
    const int64_t first = whole.count * index / parts, last = whole.count * (index + 1) / parts;
    return (pf_minibatch){whole.groups + first, last - first};
}

// For rollouts of `horizon` steps by `policy`. A sample's index must fit an int32.
void pf_rollout_buffer_init(pf_rollout_buffer *buffer, const pf_actor_critic *policy, int horizon,
                            int sequence_length, uint64_t seed, pf_arena *arena);
// The key of a rollout's action noise and shuffles. They count from 1.
uint64_t pf_rollout_key(const pf_rollout_buffer *buffer, int64_t rollout);
// Gives `row` a new open sample, for a checkpoint to fill, and returns its index.
int32_t pf_rollout_buffer_reopen(pf_rollout_buffer *buffer, int64_t row);

// Orders a finished rollout for an epoch; they count from 0. Returns how many minibatches it has:
// equal ones, as near `size` as whole groups allow.
int64_t pf_rollout_buffer_shuffle(pf_rollout_buffer *buffer, int epoch, int64_t size);
pf_minibatch pf_rollout_buffer_minibatch(const pf_rollout_buffer *buffer, int64_t index,
                                         int64_t minibatches);
