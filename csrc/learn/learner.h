// The native PPO learner: its data, and the calls that Python makes.
//
// A rollout is a list of samples, one for each action that counted. A sample stays open, summing
// rewards, until its agent acts again or its episode ends, so dead and waiting agents and
// asynchronous batches need no special case. One still open at a rollout's end carries over.
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "batch/batch.h"
#include "driver/library.h"
#include "sync/pool.h"

enum {
    PF_TILE = 64,  // samples that go through the network together
    PF_GROUP = 16, // neighbouring samples that are shuffled as one; also the widest vector
    PF_MAX_LAYERS = 16,
};

// What follows a sample, unless `next` holds the index of its agent's next sample.
enum {
    PF_CUT = -1,     // the rollout's end; `target` holds the value to bootstrap from
    PF_ENDED = -2,   // the episode's end; likewise, and 0 if it terminated
    PF_OPEN = -3,    // not known yet
    PF_DROPPED = -4, // never to be known; this and PF_OPEN are not trained on
};

enum { PF_OK, PF_BAD_OBSERVATION, PF_BAD_REWARD, PF_DIVERGED, PF_FULL };

// `count` rounded up to a multiple of `unit`.
static inline size_t pf_round_up(size_t count, size_t unit) {
    return (count + unit - 1) / unit * unit;
}

typedef struct {
    int features, obs_is_bytes;
    int hidden, layers, use_tanh, separate_value, use_muon;
    int discrete, continuous, has_action_masks;
    const int32_t *choices;       // [discrete]
    const float *center, *radius; // [continuous]: an output x is sent as center + radius * x,
    const float *low, *high;      // clipped to these
    int64_t num_envs;
    int agents, block_envs, horizon;
    int threads, regions; // regions of the rollout: one a thread for Ocean, else one
    uint64_t seed;
} pf_config;

typedef struct {
    float learning_rate, beta1, beta2, epsilon, max_grad_norm;
    float clip_coef, ent_coef, vf_coef;
    int64_t minibatch_size;
} pf_hyper;

// An MLP and its head, as offsets into the weights. Widths are padded to PF_GROUP, and rows to
// the pitch, with zeros, which stay zero because their gradients are.
typedef struct {
    size_t layer[PF_MAX_LAYERS]; // [inputs + 1][pitch]: the last row is the bias
    size_t head, head_bias;      // [outputs][pitch], [outputs]
    int first_output, outputs;
} pf_tower;

typedef struct {
    float *obs;     // [samples][features], normalised
    float *actions; // [discrete + continuous][samples], before scaling or clipping
    uint8_t *legal; // [logits][samples]
    float *log_prob, *value, *reward, *advantage, *target;
    int32_t *next, *row;
} pf_samples;

typedef struct {
    double policy, value, entropy, kl, clipped, samples;
} pf_losses;

// One thread's working memory. Arrays of [..][PF_TILE] hold one tile, feature-major.
typedef struct {
    _Alignas(128) float *obs;            // [PF_TILE][features]
    float *hidden[2][PF_MAX_LAYERS];     // [PF_TILE][pitch] for each tower; then their gradients
    float *transposed[2][PF_MAX_LAYERS]; // [width][pitch], of each layer's weights but the first
    float (*outputs)[PF_TILE];           // logits, means, value; then their gradients
    float (*probs)[PF_TILE], (*actions)[PF_TILE];
    uint8_t (*legal)[PF_TILE];
    float *gradient; // summed over this thread's share of a minibatch
    float *muon[4];  // two matrices of a layer's size, and two squares of its shorter side
    double squared_norm;
    pf_losses losses;
} pf_scratch;

// Some rows, and the run of samples that they fill.
typedef struct {
    _Alignas(128) int64_t first_env, last_env;
    int32_t start, end, limit;     // samples start to end - 1 are in use
    double *obs_sum, *obs_squares; // [repeats][features], of differences from the mean
    int64_t steps, episodes;
    double episode_returns, episode_lengths, env_seconds;
    double samples, return_squares, advantages, advantage_squares, targets, target_squares;
    int error;
    int64_t error_row;
} pf_region;

typedef struct pf_kernels pf_kernels;

typedef struct {
    pf_config config;
    const pf_kernels *kernels;
    pf_pool *pool;
    int width, pitch, logits, outputs, towers;
    pf_tower tower[2]; // the last one gives the value
    size_t log_std, num_weights;
    float *weights, *gradient, *moment1, *moment2;
    int64_t adam_steps;

    // The normaliser. Few features are repeated, so that a run of rows is one flat vector loop.
    int repeats;
    float *obs_mean, *obs_scale, obs_clip; // [repeats][features]
    int normalizes;                        // else observations are only checked

    int64_t rollouts; // begun so far; with the seed, this keys all randomness
    int32_t capacity;
    pf_samples samples;
    int32_t *open;     // [rows]: the row's open sample, or -1
    float *discounted; // [rows]: the running discounted return, for normalising rewards
    int32_t *groups;   // the first sample of each group, in shuffled order
    int32_t num_groups;
    float advantage_mean, advantage_scale;

    pf_region *regions;
    pf_scratch *scratch; // [threads]
    void **allocations;
    int num_allocations;
} pf_learner;

// Rows of a batch: ids[0..count), or `count` from `first` if `ids` is null.
typedef struct {
    const int64_t *ids;
    int64_t first, count;
} pf_rows;

// memory.c. `config`'s arrays must outlive the learner. pf_create gives null if out of memory.
double pf_bytes_needed(const pf_config *config);
pf_learner *pf_create(const pf_config *config, int isa);
void pf_destroy(pf_learner *learner);

// rollout.c. A rollout is: begin; act and record in turn; bootstrap. Errors land in the region.
void pf_begin_rollout(pf_learner *learner);
void pf_act(pf_learner *learner, int region, const pf_batch *batch, pf_rows rows, void *actions);
void pf_record(pf_learner *learner, int region, const pf_batch *batch, pf_rows rows);
void pf_bootstrap(pf_learner *learner, int region, const pf_batch *batch, pf_rows rows);
// All but `begin` for an Ocean env, each thread playing its own region.
void pf_play_rollout(pf_learner *learner, const pf_env *env, const pf_world *world);
// Gives `row` a new open sample, for a checkpoint to fill, and returns its index.
int32_t pf_reopen(pf_learner *learner, int64_t row);

// advantage.c
void pf_measure_returns(pf_learner *learner, float gamma);
void pf_estimate_advantages(pf_learner *learner, float gamma, float lambda, float reward_scale);

// update.c. One pass over the rollout, adding to each thread's losses. PF_OK or PF_DIVERGED.
int pf_train_epoch(pf_learner *learner, const pf_hyper *hyper, int epoch);
