#include "compiled/driver.h"

#include "os/clock.h"

enum { NEAR_BYTES = 2048, NEWEST_BYTES = 1024 }; // the most to prefetch from each end of a heap
enum { GRAINS = 16 };                            // in each thread's share

static pc_value keep(pc_thread *t, int site, pc_value info) {
    return pc_reports_keep(&((pc_worker *)t)->reports, t, site, info);
}

bool pc_worker_open(pc_worker *worker) {
    worker->thread.row = &worker->row;
    worker->row.keep = keep;
    return pc_thread_open(&worker->thread);
}

PC_INLINE void run_step(const pc_driver *d, pc_worker *worker, int64_t i) {
    pc_row *row = &worker->row;
    const pf_batch *batch = &d->batch;
    row->action = (const char *)batch->actions + i * d->action_bytes;
    row->observation = (char *)batch->observations + i * d->observation_bytes;
    row->final_observation = (char *)batch->final_observations + i * d->observation_bytes;
    row->action_mask = batch->action_masks ? batch->action_masks + i * d->mask_bytes : NULL;
    pc_begin(&worker->thread);
    d->step(&worker->thread, d->envs[i].heap.root);
}

PC_INLINE void report(const pc_driver *d, pc_worker *worker, int64_t row, const pc_infos *infos) {
    if (infos->info.tag | infos->final_info.tag)
        pc_reports_add(&worker->reports, &worker->thread, d->calls, row, infos);
}

static void play_agents(const pc_driver *d, pc_worker *worker, int64_t i) {
    const pf_batch *batch = &d->batch;
    const int64_t first = i * d->slots;
    pc_infos infos[d->slots];
    for (int64_t slot = 0; slot < d->slots; slot++)
        infos[slot].info.tag = infos[slot].final_info.tag = PC_MISSING;
    worker->row.slots = (pc_slots){batch->rewards + first,         batch->episode_returns + first,
                                   batch->episode_lengths + first, batch->terminals + first,
                                   batch->truncations + first,     batch->masks + first,
                                   batch->env_resets + i,          infos};
    run_step(d, worker, i);
    for (int64_t slot = 0; slot < d->slots; slot++) report(d, worker, first + slot, infos + slot);
}

PC_INLINE void play(const pc_driver *d, pc_worker *worker, int64_t i) {
    pc_row *row = &worker->row;
    pc_env *env = d->envs + i;
    const pf_batch *batch = &d->batch;
    if (d->slots) return play_agents(d, worker, i);
    row->infos.info.tag = row->infos.final_info.tag = PC_MISSING;
    run_step(d, worker, i);
    report(d, worker, i, &row->infos);
    batch->rewards[i] = (float)row->reward;
    batch->terminals[i] = row->terminal;
    batch->truncations[i] = row->truncation;
    env->episode_return += row->reward;
    env->episode_length += 1;
    if ((batch->env_resets[i] = row->terminal | row->truncation)) {
        batch->episode_returns[i] =
            (float)(row->is_scaled ? row->unscaled_return : env->episode_return);
        batch->episode_lengths[i] = (int)env->episode_length;
        env->episode_return = env->episode_length = 0;
    }
}

// GCC drops a call of a function that only prefetches, unless it has inlined that first.
PC_INLINE void prefetch(const char *from, const char *to) {
    for (uintptr_t line = (uintptr_t)from & -64; line < (uintptr_t)to; line += 64)
        __builtin_prefetch((const char *)line);
}

static inline bool is_small(const pc_heap *heap) { return heap->end - heap->start < NEAR_BYTES; }

static inline size_t near_bytes(const pc_heap *heap) {
    const size_t near = (char *)heap->roots - heap->start;
    return near < NEAR_BYTES ? near : NEAR_BYTES;
}

// With many envs, each one's state has left the caches by its next step.
PC_INLINE void prefetch_env(const pc_env *env) {
    const pc_heap *heap = &env->heap;
    const char *end = heap->start + near_bytes(heap);
    prefetch(heap->start, end);
    const int64_t newest = is_small(heap) ? 128 : NEWEST_BYTES;
    prefetch(heap->top - end > newest ? heap->top - newest : end,
             heap->top + (heap->keeper ? 0 : 128));
    for (int i = 0; i < PC_HINTS && env->hints[i]; i++) __builtin_prefetch(env->hints[i]);
}

static inline void note_hints(pc_env *env, const pc_thread *t) {
    if (is_small(&env->heap)) return;
    int count = 0;
    uintptr_t last = 0, near = near_bytes(&env->heap);
    for (const pc_undo *entry = t->log; entry != t->log_top && count < PC_HINTS; entry++) {
        const uintptr_t address = (uintptr_t)entry->address;
        const bool is_near = address - (uintptr_t)env->heap.start < near;
        if (is_near || (address ^ last) < 64) continue;
        env->hints[count++] = (const char *)(last = address) + 16;
    }
    if (count < PC_HINTS) env->hints[count] = NULL;
}

static void hold(const pc_driver *d, int64_t i) {
    const int64_t rows = d->slots ? d->slots : 1;
    for (int64_t row = i * rows; row < (i + 1) * rows; row++) {
        d->batch.rewards[row] = 0;
        d->batch.terminals[row] = d->batch.truncations[row] = 0;
    }
    d->batch.env_resets[i] = 0;
}

static __attribute__((noinline)) void step_from(const pc_driver *d, pc_worker *worker,
                                                volatile int64_t *at, int64_t last) {
    // Which infos are kept must not depend on which thread steps an env.
    int64_t until_info = d->info_stride - (d->calls * d->num_envs + *at) % d->info_stride;
    for (int64_t i = *at; i < last; *at = ++i) {
        pc_env *env = d->envs + i;
        if ((worker->row.wants_info = --until_info == 0)) until_info = d->info_stride;
        if (d->hold && d->hold[i]) {
            hold(d, i);
        } else if (!env->in_heap || worker->is_stuck) {
            env->is_pending = true;
            worker->pending++;
        } else {
            if (i + 1 < last) prefetch_env(env + 1);
            play(d, worker, i);
            note_hints(env, &worker->thread);
            pc_commit(&worker->thread, &env->heap);
        }
    }
}

static void step_range(const pc_driver *d, pc_worker *worker, int64_t first, int64_t last) {
    volatile int64_t at = first;
    if (sigsetjmp(worker->thread.escape, 0)) {
        pc_undo_all(&worker->thread);
        d->envs[at].trap = worker->thread.trap;
        d->envs[at++].is_pending = true;
        worker->pending++;
        worker->is_stuck = worker->thread.trap == PC_OUT_OF_FUEL;
    }
    step_from(d, worker, &at, last);
}

// Each thread starts with the envs that it had last time, which its core may still have in cache.
static void step_part(void *driver, int part) {
    const pc_driver *d = driver;
    for (int turn = 0; turn < d->threads; turn++) {
        pc_worker *owner = d->workers + (part + turn) % d->threads;
        for (int64_t first; (first = atomic_fetch_add(&owner->next, d->grain)) < owner->last;) {
            const int64_t last = first + d->grain;
            step_range(d, d->workers + part, first, last < owner->last ? last : owner->last);
        }
    }
}

int pc_step_envs(void *driver, int64_t first, int64_t last) {
    pc_driver *d = driver;
    const int64_t count = last - first, began = d->is_timed ? pf_now() : 0;
    int64_t pending = 0;
    for (int part = 0; part < d->threads; part++) {
        pc_worker *worker = d->workers + part;
        atomic_store_explicit(&worker->next, first + count * part / d->threads,
                              memory_order_relaxed);
        worker->last = first + count * (part + 1) / d->threads;
        worker->is_stuck = false;
    }
    d->calls++, d->grain = 1 + count / d->threads / GRAINS;
    if (d->pool) {
        pf_pool_run(d->pool, step_part, d);
    } else {
        step_range(d, d->workers, first, last);
    }
    for (int part = 0; part < d->threads; part++) pending += d->workers[part].pending;
    if (d->is_timed && pending <= 1) {
        const int64_t took = pf_now() - began;
        if (!d->timed_calls++ || took < d->least_nanoseconds) d->least_nanoseconds = took;
    }
    return !pending;
}

int pc_try_step(pc_driver *driver, int64_t env) {
    pc_worker *worker = driver->workers;
    worker->row.wants_info = true;
    if (sigsetjmp(worker->thread.escape, 0)) return worker->thread.trap;
    play(driver, worker, env);
    return PC_NO_TRAP;
}
