// Reads observations from a batch, compiled once for each instruction set.
#pragma once

#include "batch/isa.h"
#include "rl/spec.h"

// Copies `count` rows of `source` to out[count][features], and returns whether all were finite.
typedef int pf_load_observations(const pf_spec *spec, const void *source, const int64_t *rows,
                                 int count, float *out);

pf_load_observations PF_EVERY_ISA(pf_load_observations);
