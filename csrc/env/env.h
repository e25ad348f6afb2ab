// The contract between an env and the driver. docs/ocean.md describes it in full.
//
// An env is plain scalar C for one instance: a `State` with no pointers, read-only `Params`, some
// ENV_ macros that give its shape, and `reset`, `step` and `observe`. It uses no libc, allocation,
// mutable globals or `double`, and the same text must compile as C++ for CUDA. The driver owns
// step limits, resets, final observations, episode statistics, random streams and threads.
#pragma once

#include "types.h"
#include "maths.h"
#include "random.h"
#include "grid.h"
#include "draw.h"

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
