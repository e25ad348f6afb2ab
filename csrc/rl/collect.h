// The collector asks a behaviour for actions, and turns what the batch reports into transitions for
// a buffer. It knows no algorithm.
//
// A transition opens when an agent acts. It sums rewards until that agent acts again or its episode
// ends, so dead and waiting agents and asynchronous batches need no special case. One that is still
// open at a rollout's end carries over.
#pragma once

#include "batch/batch.h"
#include "nn/arena.h"
#include "os/pool.h"
#include "rl/observations.h"
#include "rl/spec.h"

// Up to PF_TILE rows of one region. It is valid only during the call that is given it.
typedef struct {
    int region, count;
    int64_t rows[PF_TILE];
    float *obs;            // [count][features], raw; a vector past the end is readable
    pf_flag_column *legal; // [logits], or null if the env has no masks; not set for `close`
} pf_tile;

// A behaviour's answer for a tile, in its own memory.
typedef struct {
    const pf_column *actions; // before scaling or clipping
    const pf_column *extras;  // for the buffer; the collector does not read them
} pf_decision;

// A behaviour or a buffer is a struct that starts with its table. Regions call it at the same time.
typedef struct pf_behaviour pf_behaviour;
struct pf_behaviour {
    pf_decision (*act)(pf_behaviour *self, const pf_tile *tile, const pf_noise *noise);
    // Null, or for one region: so many rows' results are in the buffer, and it may learn from them.
    void (*after_step)(pf_behaviour *self, int64_t rows);
};

// Why a transition closes, other than by its agent's next action.
typedef enum {
    PF_TERMINATED, // the tile has no observations
    PF_TRUNCATED,  // it has the final ones
    PF_CUT,        // by the rollout's end; it has those that await an action
    PF_LOST,       // with a restarted worker; it has none
} pf_ending;

typedef struct pf_buffer pf_buffer;
struct pf_buffer {
    // Starts a rollout, and returns a key for its action noise.
    uint64_t (*begin)(pf_buffer *self);
    // Whether `count` new transitions fit.
    int (*has_room)(pf_buffer *self, int region, int count);
    // Opens a transition for each row. One that the row had open closes, with this observation.
    void (*open)(pf_buffer *self, const pf_tile *tile, pf_decision decision);
    // Adds rewards[row] to each row's open transition, if it has one.
    void (*reward)(pf_buffer *self, int region, pf_rows rows, const float *rewards);
    // Every row of the tile has an open transition.
    void (*close)(pf_buffer *self, const pf_tile *tile, pf_ending ending);
    int32_t *open_index; // [rows]: of the row's open transition, or -1; the buffer keeps it
};

// Steps envs `first` to `last - 1` with the batch's actions. It may return 0 to leave the step to
// the caller of pf_collect, which finishes it and calls pf_collect again.
typedef int pf_step_envs(void *envs, int64_t first, int64_t last);

typedef enum { PF_OK, PF_BAD_OBSERVATION, PF_BAD_REWARD, PF_FULL } pf_error;

typedef struct {
    int64_t steps, episodes; // actions that counted, and episodes that ended
    double episode_returns, episode_lengths, env_seconds;
} pf_rollout_stats;

typedef struct {
    _Alignas(PF_ALIGNMENT) pf_rollout_stats stats;
    pf_error error; // the first; it is never cleared
    int64_t error_row;
    int64_t step, rows_asked; // in this rollout: calls of `record`, and rows given to `act`
    int is_paused;
    int64_t step_began; // ns
    float *obs;
    pf_flag_column *legal;
} pf_collector_region;

typedef struct {
    pf_spec spec;
    pf_batch batch;
    pf_load_observations *load_observations;
    pf_collector_region *regions;
    pf_behaviour *behaviour; // this and what follows are the current rollout's
    pf_buffer *buffer;
    uint64_t noise_key;
} pf_collector;

// The arrays of `spec` and `batch` must outlive the collector.
void pf_collector_init(pf_collector *collector, const pf_spec *spec, const pf_batch *batch, int isa,
                       pf_arena *arena);

// A rollout is: begin; then act, a step of the envs and record, in turn; then cut.
void pf_collector_begin(pf_collector *collector, pf_behaviour *behaviour, pf_buffer *buffer);
// Fills actions[rows.count][columns], as the envs take them, unless that is null.
void pf_collector_act(pf_collector *collector, int region, pf_rows rows, void *actions);
void pf_collector_record(pf_collector *collector, int region, pf_rows rows);
void pf_collector_cut(pf_collector *collector, int region, pf_rows rows);
// Closes the transitions of rows whose step was lost. It comes before `record`.
void pf_collector_lose(pf_collector *collector, int region, pf_rows rows);

// All of a rollout but `begin`, with a thread of the pool for each region and no barrier between
// steps. Returns 0 if a region is paused in a step, and else 1. With no `step`, each one pauses.
int pf_collect(pf_collector *collector, pf_pool *pool, pf_step_envs *step, void *envs, int steps);
