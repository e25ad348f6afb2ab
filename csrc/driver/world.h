// A batch of one env's instances: all that a driver reads and writes.
#pragma once

#include "batch/batch.h"

typedef struct {
    const void *params; // the env's Params
    void *state;        // blocks of pf_shape.block_bytes, on a cache line
    pf_batch batch;
    // Null while the envs share their parameters. Otherwise each env's own, as 4-byte words in
    // blocks like those of the state: [blocks][parameters][envs in a block].
    const void *own_params;
} pf_world;
