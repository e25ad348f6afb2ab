// The C interface to a built env. Its library exports one pf_env for each instruction set, named
// pf_env_baseline, pf_env_avx2 and so on.
#pragma once

#include <stdint.h>

#include "driver/world.h"

enum { PF_MAX_OBS_DIMS = 4, PF_MAX_DISCRETE = 64, PF_MAX_DATA = 16, PF_MAX_METRICS = 48 };

typedef struct {
    const char *type; // "int", "float" or "Size"
    const char *name;
    double value, low, high;
    const char *help;
} pf_param;

typedef struct {
    const char *type; // "float", "int" or "uint8_t"
    const char *name;
    int required, rank;
    double low, high;
    const char *help;
} pf_data_entry;

typedef struct {
    const char *name, *help;
} pf_metric;

// What an env looks like under given parameters. It has no padding, so two compare as bytes.
typedef struct {
    int agents;
    int obs_dims, obs_shape[PF_MAX_OBS_DIMS], obs_is_bytes;
    int discrete, choices[PF_MAX_DISCRETE], continuous;
    int has_action_masks;
    int data_shapes[PF_MAX_DATA][4]; // that the arrays must have, with -1 for any size
    int block_envs; // envs in one block of state; a range of envs starts on a block
    int unused;
    int64_t block_bytes;
    int64_t record_bytes, state_offset; // of one env in the Records layout, which CUDA uses
    int64_t spare_bytes;                // ENV_STATE_BYTES less the size of State
} pf_shape;

typedef struct {
    uint64_t fingerprint; // of the env's code
    int num_params;
    const pf_param *params; // in the order of Params' fields
    int num_data;
    const pf_data_entry *data; // Params goes on with a pf_data for each, on an 8-byte boundary
    int num_metrics;
    const pf_metric *metrics;
    void (*describe)(const void *params, pf_shape *shape);
    // Each gets (low, high) pairs: one an observed value, and one a continuous action.
    void (*ranges)(const void *params, float *observation, float *action);
    // `seeds`, `mask` and `hold` have an entry for every env, or are null.
    void (*reset)(const pf_world *world, int64_t num_envs, const uint64_t *seeds,
                  const uint8_t *mask);
    void (*step)(const pf_world *world, int64_t first, int64_t last, const uint8_t *hold);
} pf_env;

// Where part `part` of `parts` begins, when envs are shared out in whole blocks.
static inline int64_t pf_share_start(int64_t num_envs, int block_envs, int part, int parts) {
    int64_t blocks = (num_envs + block_envs - 1) / block_envs;
    int64_t start = blocks * part / parts * block_envs;
    return start < num_envs ? start : num_envs;
}
