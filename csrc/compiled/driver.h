// Steps compiled envs into a batch. A step that traps is undone, and left for Python to take.
#pragma once

#include "batch/batch.h"
#include "compiled/heap.h"
#include "compiled/row.h"

enum { PC_HINTS = 6 };

typedef struct {
    pc_heap heap;
    const char *hints[PC_HINTS]; // far places that the last step wrote to, or null
    double episode_return, episode_length;
    int trap;        // why its step is left to Python, if there was one
    bool in_heap;    // as against in its twin
    bool is_pending; // Python has yet to take this step
} pc_env;

// The infos of one env's step.
typedef struct pc_report {
    struct pc_report *next;
    int64_t env;
    pc_value info, final_info;
} pc_report;

typedef struct pc_chunk {
    struct pc_chunk *next;
    char *top, *end;
} pc_chunk;

// Reports in the order of their envs, with the memory that they lie in.
typedef struct {
    pc_report *first, *last;
    pc_chunk *chunks;
    int64_t count;
} pc_reports;

typedef struct {
    _Alignas(64) pc_thread thread;
    pc_row row;
    pc_reports reports;
    int64_t pending; // envs
    int64_t until_info;
} pc_worker;

typedef struct {
    pc_entry *step;
    pc_env *envs;
    pc_worker *workers;
    pf_batch batch;
    int64_t num_envs, observation_bytes, action_bytes, mask_bytes;
    int64_t info_stride; // one in so many of the infos within episodes is kept
    const unsigned char *hold;
    int64_t first, last; // the envs to step
    int parts;
} pc_driver;

bool pc_worker_open(pc_worker *worker);
void pc_reports_free(pc_reports *reports);

// A pf_task: steps one of `parts` equal shares, on the worker of that number.
void pc_step_part(void *driver, int part);
// A pf_step_envs, on the first worker.
int pc_step_envs(void *driver, int64_t first, int64_t last);
// Fills the env's rows and adds its report, but neither commits nor undoes. Returns its trap.
int pc_try_step(pc_driver *driver, int64_t env);
