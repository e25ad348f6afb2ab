#include "compiled/driver.h"

#include <stdlib.h>

enum { NEAR_BYTES = 2048, NEWEST_BYTES = 1024 }; // the most to prefetch from each end of a heap
enum { CHUNK_BYTES = 48 << 10, MOST_INFO_DEPTH = 12 };

static __attribute__((noinline)) pc_chunk *new_chunk(pc_worker *worker, size_t bytes) {
    const size_t size = sizeof(pc_chunk) + (bytes > CHUNK_BYTES ? bytes : CHUNK_BYTES);
    pc_chunk *chunk = malloc(size);
    if (!chunk) pc_trap(&worker->thread, PC_OUT_OF_MEMORY);
    *chunk = (pc_chunk){worker->reports.chunks, (char *)(chunk + 1), (char *)chunk + size};
    return worker->reports.chunks = chunk;
}

PC_INLINE void *reserve(pc_worker *worker, size_t bytes) {
    pc_chunk *chunk = worker->reports.chunks;
    if (!chunk || bytes > (size_t)(chunk->end - chunk->top)) chunk = new_chunk(worker, bytes);
    chunk->top += bytes;
    return chunk->top - bytes;
}

static char *gather(char *to, const char *from, const int64_t *shape, const int64_t *strides,
                    int dimensions, int width) {
    if (!dimensions) return (char *)memcpy(to, from, width) + width;
    if (dimensions == 1 && *strides == width)
        return (char *)memcpy(to, from, *shape * width) + *shape * width;
    for (int64_t i = 0; i < *shape; i++)
        to = gather(to, from + i * *strides, shape + 1, strides + 1, dimensions - 1, width);
    return to;
}

static pc_array *array_copy(pc_worker *worker, const pc_array *array, int dimensions, int width) {
    int64_t bytes = width;
    for (int i = 0; i < dimensions; i++) bytes *= array->dims[i];
    pc_array *copy = reserve(worker, sizeof *copy + 16 * dimensions + ((bytes + 7) & ~7));
    *copy = (pc_array){{0, PC_IS_ARRAY}, (char *)(copy->dims + 2 * dimensions), copy};
    for (int64_t i = dimensions - 1, stride = width; i >= 0; stride *= array->dims[i--])
        copy->dims[i] = array->dims[i], copy->dims[dimensions + i] = stride;
    gather(copy->data, array->data, array->dims, array->dims + dimensions, dimensions, width);
    return copy;
}

static void *copy_of(pc_worker *worker, int site, pc_value value, int depth) {
    if (PC_KIND(value) == PC_ARRAY)
        return array_copy(worker, value.p, PC_DIMENSIONS(value.tag), PC_ELEMENT_BYTES(value.tag));
    if (PC_KIND(value) == PC_OBJECT || PC_KIND(value) == PC_RAW || depth > 2 * MOST_INFO_DEPTH)
        pc_trap(&worker->thread, site);
    const int64_t count = pc_count(value.p);
    pc_cells *copy = reserve(worker, sizeof(pc_head) + count * sizeof(pc_value));
    copy->head = (pc_head){((pc_head *)value.p)->bytes, PC_HAS_CELLS};
    for (int64_t i = 0; i < count; i++) {
        const volatile pc_value *source = pc_at(value.p) + i; // read in halves, as it was written
        pc_value cell = pc_of_int(source->tag, source->i);
        if (PC_KIND(cell) >= PC_TUPLE) // a raw one is a dict's index
            cell.p = cell.tag == PC_RAW ? NULL : copy_of(worker, site, cell, depth + 1);
        pc_set_cell(copy->at + i, cell);
    }
    return copy;
}

static pc_value keep(pc_thread *t, int site, pc_value info) {
    return pc_of_pointer(info.tag, copy_of((pc_worker *)t, site, info, 0));
}

bool pc_worker_open(pc_worker *worker) {
    worker->thread.row = &worker->row;
    worker->row.keep = keep;
    return pc_thread_open(&worker->thread);
}

void pc_reports_free(pc_reports *reports) {
    for (pc_chunk *chunk = reports->chunks, *next; chunk; chunk = next) {
        next = chunk->next;
        free(chunk);
    }
    *reports = (pc_reports){0};
}

PC_INLINE void play(const pc_driver *d, pc_worker *worker, int64_t i) {
    pc_row *row = &worker->row;
    pc_env *env = d->envs + i;
    const pf_batch *batch = &d->batch;
    row->action = (const char *)batch->actions + i * d->action_bytes;
    row->observation = (char *)batch->observations + i * d->observation_bytes;
    row->final_observation = (char *)batch->final_observations + i * d->observation_bytes;
    row->action_mask = batch->action_masks ? batch->action_masks + i * d->mask_bytes : NULL;
    row->info.tag = row->final_info.tag = PC_MISSING;
    if ((row->wants_info = --worker->until_info <= 0)) worker->until_info = d->info_stride;
    pc_begin(&worker->thread);
    d->step(&worker->thread, env->heap.root);

    if (row->info.tag | row->final_info.tag) {
        pc_reports *reports = &worker->reports;
        pc_report *report = reserve(worker, sizeof *report);
        const volatile pc_row *given = row;
        *report = (pc_report){NULL, i, pc_of_int(given->info.tag, given->info.i),
                              pc_of_int(given->final_info.tag, given->final_info.i)};
        *(reports->last ? &reports->last->next : &reports->first) = report;
        reports->last = report;
        reports->count++;
    }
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

static __attribute__((noinline)) void step_from(const pc_driver *d, pc_worker *worker,
                                                volatile int64_t *at, int64_t last, bool is_stuck) {
    for (int64_t i = *at; i < last; *at = ++i) {
        pc_env *env = d->envs + i;
        if (d->hold && d->hold[i]) {
            d->batch.rewards[i] = 0;
            d->batch.terminals[i] = d->batch.truncations[i] = d->batch.env_resets[i] = 0;
        } else if (!env->in_heap || is_stuck) {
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
    volatile bool is_stuck = false; // in an endless loop, which only Python can interrupt
    if (sigsetjmp(worker->thread.escape, 0)) {
        pc_undo_all(&worker->thread);
        d->envs[at].trap = worker->thread.trap;
        d->envs[at++].is_pending = true;
        worker->pending++;
        is_stuck = worker->thread.trap == PC_OUT_OF_FUEL;
    }
    step_from(d, worker, &at, last, is_stuck);
}

void pc_step_part(void *driver, int part) {
    const pc_driver *d = driver;
    const int64_t count = d->last - d->first;
    step_range(d, d->workers + part, d->first + count * part / d->parts,
               d->first + count * (part + 1) / d->parts);
}

int pc_step_envs(void *driver, int64_t first, int64_t last) {
    const pc_driver *d = driver;
    step_range(d, d->workers, first, last);
    return !d->workers->pending;
}

int pc_try_step(pc_driver *driver, int64_t env) {
    pc_worker *worker = driver->workers;
    worker->until_info = 0;
    if (sigsetjmp(worker->thread.escape, 0)) return worker->thread.trap;
    play(driver, worker, env);
    return PC_NO_TRAP;
}
