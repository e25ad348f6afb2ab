// A Records block is a pf_record, a pf_life and an Outcome for each agent, then the env's State.
#pragma once

#include "driver/rules.h"

typedef struct {
    pf_stream stream;
    int steps, unused;
} pf_record;

typedef struct {
    float episode_return;
    int episode_length;
    int status; // as of the last step's end
    int unused;
} pf_life;

ENV_FN int64_t pf_state_offset(const Params *params) {
    return sizeof(pf_record) + (int64_t)PF_AGENTS * (sizeof(pf_life) + sizeof(Outcome));
}

ENV_FN int64_t pf_record_bytes(const Params *params) {
    return (pf_state_offset(params) + (int64_t)(ENV_STATE_BYTES) + 7) / 8 * 8;
}
