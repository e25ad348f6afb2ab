// A tape is a rollout of some rows as it was played: what the batch showed at each step, and what
// the behaviour decided. One collector records it, wherever the envs are. Another replays the tapes
// of all the rows into a buffer, which then holds just what it would had that collector played.
//
// A tape is a run of frames, and any whole frames from its start are a tape too. Its first frame is
// a start, with the observations and masks. Each later one is a step, or a restart: a start that
// follows the loss of the envs.
#pragma once

#include <stdatomic.h>

#include "rl/collect.h"

// A tape's mark is its count of steps, shifted by this, plus its size in bytes. Being one word, it
// is true even if its writer is killed.
enum { PF_TAPE_SIZE_BITS = 39 };

// Where a region's tape is being written.
typedef struct {
    _Alignas(PF_ALIGNMENT) _Atomic uint64_t *mark; // releases the frames that it counts
    char *frames;
} pf_blank_tape;

// A buffer that writes each region's rollout to a tape. It opens no transition.
typedef struct {
    pf_buffer buffer;
    pf_spec spec;
    pf_batch batch;
    int extras;       // columns in the behaviour's decisions, after the actions
    float *decisions; // [columns][rows], for the step in progress
    // The caller sets these for each rollout.
    pf_blank_tape *tapes; // [regions]
    uint64_t noise_key;
    int is_restart;
} pf_recorder;

// The most bytes that a start and `steps` steps of `rows` rows can take.
double pf_tape_bytes(const pf_spec *spec, int extras, int64_t rows, int steps);

// The arrays of `spec` and `batch` must outlive the recorder.
void pf_recorder_init(pf_recorder *recorder, const pf_spec *spec, const pf_batch *batch, int extras,
                      pf_arena *arena);

typedef struct {
    const char *frames;
    int64_t size, first_row, rows;
} pf_tape;

// A behaviour that repeats the decisions on some tapes.
typedef struct {
    pf_behaviour behaviour;
    pf_spec spec;
    int extras, num_tapes;
    float *decisions;   // [columns][rows], for each region's step in progress
    pf_column *columns; // [regions][columns]
    int64_t *places;    // how far region r has read tape t, at index r + t
    pf_tape *tapes;     // the caller sets them; in the order of their rows, which must be all
} pf_replayer;

void pf_replayer_init(pf_replayer *replayer, const pf_spec *spec, int extras, int num_tapes,
                      pf_arena *arena);

// As pf_collect, for a collector that has begun with the replayer as its behaviour. It overwrites
// the collector's batch, whose observations must not be doubles. Returns 0, having done nothing,
// unless each tape is `steps` whole steps.
int pf_replay(pf_replayer *replayer, pf_collector *collector, pf_pool *pool, int steps);
