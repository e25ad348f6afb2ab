// Steps compiled envs into a batch. A step that traps is undone, and left for Python to take.
#pragma once

#include <stdatomic.h>

#include "batch/batch.h"
#include "compiled/reports.h"
#include "os/pool.h"

enum { PC_HINTS = 6 };

typedef struct {
    pc_heap heap;
    const char *hints[PC_HINTS];           // far places that the last step wrote to, or null
    double episode_return, episode_length; // of a Gymnasium env
    int trap;                              // why its step is left to Python, if there was one
    bool in_heap;                          // as against in its twin
    bool is_pending;                       // Python has yet to take this step
} pc_env;

typedef struct {
    _Alignas(64) pc_thread thread;
    pc_row row;
    pc_reports reports;
    int64_t pending; // envs
    bool is_stuck;   // an env is in an endless loop, which only Python can interrupt
    // The rest of its share of the envs. A thread that has none left takes some.
    _Alignas(64) _Atomic int64_t next;
    int64_t last;
} pc_worker;

typedef struct {
    pc_entry *step;
    pc_env *envs;
    pc_worker *workers;
    pf_pool *pool; // null if `threads` is 1
    int threads;
    pf_batch batch;
    int64_t num_envs, slots;                             // it has no slots if it is a Gymnasium env
    int64_t observation_bytes, action_bytes, mask_bytes; // of an env's rows
    int64_t info_stride; // one in so many of the infos within episodes is kept
    const unsigned char *hold;
    int64_t calls, grain;
    bool is_timed;
    int64_t timed_calls, least_nanoseconds; // of those that left at most one env to Python
} pc_driver;

bool pc_worker_open(pc_worker *worker);

// A pf_step_envs. Its result is whether no env is left to Python.
int pc_step_envs(void *driver, int64_t first, int64_t last);
// Fills the env's rows and adds its reports, but neither commits nor undoes. Returns its trap.
int pc_try_step(pc_driver *driver, int64_t env);
