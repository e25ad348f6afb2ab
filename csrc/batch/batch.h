// The batch as C sees it. src/puffer/core/batch.py lays the arrays out and documents them.
#pragma once

// Users can write any byte to these arrays, so flags are bytes and not `bool`.
typedef struct {
    void *observations;
    void *final_observations;
    void *actions;
    float *rewards;
    unsigned char *terminals;
    unsigned char *truncations;
    float *episode_returns;
    int *episode_lengths;
    unsigned char *masks;
    unsigned char *action_masks; // null if the env has none
    unsigned char *env_resets;   // one an env; those above have one entry a row
    float *episode_metrics;      // [envs][metrics]; null if the env has none
} pf_batch;
