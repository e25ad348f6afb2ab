// A batch of one env's instances: all that a driver reads and writes.
#pragma once

#include "batch/batch.h"

typedef struct {
    const void *params; // the env's Params
    void *state;        // blocks of pf_shape.block_bytes, on a cache line
    pf_batch batch;
} pf_world;
