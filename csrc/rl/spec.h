// What a collector, a behaviour and a buffer agree on: the shape of the envs, and their regions.
#pragma once

#include "driver/library.h"
#include "nn/distribution.h"
#include "rl/features.h"

// A batch's observations are features already, or else rows of the spec's fields.
typedef enum { PF_FLOATS, PF_BYTES, PF_DOUBLES, PF_FIELDS } pf_obs_type;

typedef struct {
    int features, has_action_masks;
    pf_obs_type obs_type;
    pf_fields fields; // of the env's own observations; it may be empty unless they are read
    pf_action_parts parts;
    const float *center, *radius; // [continuous]: an action x is sent as center + radius * x,
    const float *low, *high;      // clipped to these
    int64_t num_envs;
    int agents;
    int64_t first_row, all_rows; // of a run, of which other collectors may play the rest
    // The envs are shared out among regions in whole blocks. Region i is played by thread i.
    int regions, block_envs;
} pf_spec;

// Rows of a batch: ids[0..count), or `count` from `first` if `ids` is null.
typedef struct {
    const int64_t *ids;
    int64_t first, count;
} pf_rows;

static inline int64_t pf_row_at(pf_rows rows, int64_t position) {
    return rows.ids ? rows.ids[position] : rows.first + position;
}

static inline int pf_action_columns(const pf_spec *spec) {
    return spec->parts.discrete + spec->parts.continuous;
}

static inline int pf_mask_columns(const pf_spec *spec) {
    return spec->has_action_masks ? spec->parts.logits : 0;
}

static inline int64_t pf_first_env(const pf_spec *spec, int region) {
    return pf_share_start(spec->num_envs, spec->block_envs, region, spec->regions);
}

static inline pf_rows pf_region_rows(const pf_spec *spec, int region) {
    const int64_t first = pf_first_env(spec, region), last = pf_first_env(spec, region + 1);
    return (pf_rows){NULL, first * spec->agents, (last - first) * spec->agents};
}
