// The contract between an env and the driver. docs/contract.md describes it in full.
//
// An env is plain scalar C for one instance: a `State` with no pointers, read-only `Params`, some
// ENV_ macros that give its shape, and `reset`, `step` and `observe`. It uses no libc, allocation,
// mutable globals or `double`, and the same text must compile as C++ for CUDA. The driver owns
// step limits, resets, final observations, episode statistics, random streams and threads.
#pragma once

#include "types.h"
#include "maths.h"
#include "random.h"
#include "distributions.h"
#include "data.h"
#include "grid.h"
#include "draw.h"

// An env may have its own function of one of these names. The build then renames ours with a macro,
// which ends here. src/puffer/ocean/compile.py reads this list.
#undef pf_atan2
#undef pf_blend
#undef pf_exp
#undef pf_exponential
#undef pf_floor
#undef pf_log
#undef pf_mask
#undef pf_normal
#undef pf_pick
#undef pf_poisson
#undef pf_pow
#undef pf_tanh

// Values of ENV_LAYOUT. Lanes stores 64 envs a tile, one array a field, and vectorises across
// them; Records stores one block an env, and allows several agents and a size set by parameters.
#define LANES 1
#define RECORDS 2

// What a step gave one agent.
typedef struct {
    float reward;
    int terminated;
} Outcome;

// What `status` says of an agent's slot. A life lasts from leaving ABSENT until the agent is
// terminated or ABSENT again. Only an ACTING agent's action counts.
typedef enum { ABSENT, WAITING, ACTING } Status;

typedef struct {
    float low, high;
} Range;

ENV_FN Range pf_range(float low, float high) {
    Range range = {low, high};
    return range;
}

// The type of an integer parameter that shapes the state or the spaces, and so cannot change once
// the envs are made.
typedef int Size;

// Declares `Params` from ENV_PARAMS(P), a list of P(type, name, default, low, high, "help") whose
// types are int, float or Size. Every env also has the parameter `max_steps`.
#define DECLARE_PARAMS()                                       \
    typedef struct {                                           \
        int max_steps;                                         \
        ENV_PARAMS(PF_PARAM_FIELD) /* one 4-byte field each */ \
    } Params
#define PF_PARAM_FIELD(type, name, value, low, high, help) type name;

// In its place, for an env that also has ENV_DATA(D), which data.h describes.
#define DECLARE_PARAMS_AND_DATA()  \
    typedef struct {               \
        int max_steps;             \
        ENV_PARAMS(PF_PARAM_FIELD) \
        ENV_DATA(PF_DATA_FIELD)    \
    } Params;                      \
    ENV_DATA(PF_DATA_READER)       \
    typedef Params pf_declared // takes the semicolon that follows

// Declares `Metrics` from ENV_METRICS(M), a list of M(name, "help"). The env's `measure` fills one
// in at the end of each episode.
#define DECLARE_METRICS()                                 \
    typedef struct {                                      \
        ENV_METRICS(PF_METRIC_FIELD) /* one float each */ \
    } Metrics
#define PF_METRIC_FIELD(name, help) float name;
