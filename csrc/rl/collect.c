#include "rl/collect.h"

#include <float.h>
#include <math.h>
#include <string.h>

#include "env/maths.h"
#include "os/clock.h"

void pf_collector_init(pf_collector *collector, const pf_spec *spec, const pf_batch *batch, int isa,
                       pf_arena *arena) {
    *collector = (pf_collector){
        .spec = *spec,
        .batch = *batch,
        .load_observations = PF_FOR_ISA(pf_load_observations, isa),
        .regions = pf_take(arena, spec->regions, sizeof(pf_collector_region)),
    };
    for (int index = 0; index < spec->regions; index++) {
        pf_collector_region region = {.obs = pf_take(arena, spec->features, sizeof(pf_column))};
        if (spec->has_action_masks)
            region.legal = pf_take(arena, spec->parts.logits, sizeof(pf_flag_column));
        if (arena->memory) collector->regions[index] = region;
    }
}

void pf_collector_begin(pf_collector *collector, pf_behaviour *behaviour, pf_buffer *buffer) {
    collector->behaviour = behaviour;
    collector->buffer = buffer;
    collector->noise_key = buffer->begin(buffer);
    for (int index = 0; index < collector->spec.regions; index++) {
        pf_collector_region *region = &collector->regions[index];
        region->stats = (pf_rollout_stats){0};
        region->step = region->rows_asked = region->is_paused = 0;
    }
}

static void fail(pf_collector_region *region, pf_error error, int64_t row) {
    if (region->error) return;
    region->error = error;
    region->error_row = row;
}

static void start_tile(pf_tile *tile, int region) {
    tile->region = region;
    tile->count = 0;
    tile->obs = NULL;
    tile->legal = NULL;
}

// Gives the tile its rows of `source`, which is one of the batch's arrays of observations.
static void load_observations(pf_collector *collector, pf_tile *tile, const void *source) {
    pf_collector_region *region = &collector->regions[tile->region];
    const size_t features = collector->spec.features;
    tile->obs = region->obs;
    if (collector->load_observations(&collector->spec, source, tile->rows, tile->count, tile->obs))
        return;
    for (size_t i = 0; i < tile->count * features; i++)
        if (!isfinite(tile->obs[i])) fail(region, PF_BAD_OBSERVATION, tile->rows[i / features]);
}

static void load_action_masks(pf_collector *collector, pf_tile *tile) {
    const size_t logits = pf_mask_columns(&collector->spec);
    const uint8_t *masks = collector->batch.action_masks;
    const int count = tile->count;
    pf_flag_column *restrict legal = tile->legal = collector->regions[tile->region].legal;
    for (size_t k = 0; k < logits; k++)
        for (int i = 0; i < count; i++) legal[k][i] = masks[tile->rows[i] * logits + k];
}

// Fills the tile with the rows whose action counts, from position `at` on, and notes the position
// of each. Returns where to go on from.
static int64_t pick_live(pf_tile *tile, int64_t *positions, const uint8_t *masks, pf_rows rows,
                         int64_t at) {
    int count = rows.count - at < PF_TILE ? rows.count - at : PF_TILE;
    if (!rows.ids && !memchr(masks + rows.first + at, 0, count)) { // the usual case vectorises
        for (int i = 0; i < count; i++) tile->rows[i] = rows.first + at + i;
        for (int i = 0; i < count; i++) positions[i] = at + i;
        tile->count = count;
        return at + count;
    }
    for (count = 0; at < rows.count && count < PF_TILE; at++) {
        int64_t row = pf_row_at(rows, at);
        tile->rows[count] = row;
        positions[count] = at;
        count += masks[row] != 0;
    }
    tile->count = count;
    return at;
}

// Writes a tile's actions as the envs take them: continuous parts scaled and clipped.
static void send_actions(const pf_spec *spec, const pf_column *chosen, const int64_t *positions,
                         int count, void *actions) {
    const int discrete = spec->parts.discrete, continuous = spec->parts.continuous;
    const int width = discrete + continuous;
    if (discrete == 1 && !continuous && positions[count - 1] - positions[0] == count - 1) {
        int32_t *run = (int32_t *)actions + positions[0]; // the usual case vectorises
        for (int i = 0; i < count; i++) run[i] = (int32_t)chosen[0][i];
        return;
    }
    for (int part = 0; part < discrete; part++) {
        for (int i = 0; i < count; i++) {
            int64_t at = positions[i] * width + part;
            if (continuous)
                ((float *)actions)[at] = chosen[part][i];
            else
                ((int32_t *)actions)[at] = (int32_t)chosen[part][i];
        }
    }
    for (int part = 0; part < continuous; part++) {
        const float *unscaled = chosen[discrete + part];
        const float center = spec->center[part], radius = spec->radius[part];
        const float low = spec->low[part], high = spec->high[part];
        float *column = (float *)actions + discrete + part;
        for (int i = 0; i < count; i++)
            column[positions[i] * width] = pf_clamp(center + radius * unscaled[i], low, high);
    }
}

void pf_collector_act(pf_collector *collector, int index, pf_rows rows, void *actions) {
    pf_collector_region *region = &collector->regions[index];
    pf_behaviour *behaviour = collector->behaviour;
    pf_buffer *buffer = collector->buffer;
    if (actions) memset(actions, 0, rows.count * pf_action_columns(&collector->spec) * 4); // masked

    // Masked rows count too, and so do the others' rows. A row's noise thus depends on the step
    // and the row alone, and not on how a run's envs are shared out.
    const pf_spec *spec = &collector->spec;
    const pf_rows own = pf_region_rows(spec, index);
    const int64_t counted = spec->first_row + own.first + region->rows_asked +
                            region->step * (spec->all_rows - own.count);
    region->rows_asked += rows.count;
    pf_noise noise = {.key = collector->noise_key};
    pf_tile tile;
    start_tile(&tile, index);
    for (int64_t at = 0, positions[PF_TILE]; at < rows.count;) {
        at = pick_live(&tile, positions, collector->batch.masks, rows, at);
        if (tile.count == 0) return;
        if (!buffer->has_room(buffer, index, tile.count))
            return fail(region, PF_FULL, tile.rows[0]);

        for (int i = 0; i < tile.count; i++) noise.counters[i] = (uint32_t)(counted + positions[i]);
        load_observations(collector, &tile, collector->batch.observations);
        load_action_masks(collector, &tile);
        const pf_decision decision = behaviour->act(behaviour, &tile, &noise);
        if (actions)
            send_actions(&collector->spec, decision.actions, positions, tile.count, actions);
        buffer->open(buffer, &tile, decision);
        region->stats.steps += tile.count;
    }
}

// Gathers rows whose transitions close in one way, and hands them to the buffer a tile at a time.
typedef struct {
    pf_collector *collector;
    pf_ending ending;
    const void *observations; // or null
    pf_tile tile;
} Closing;

static void start_closing(Closing *closing, pf_collector *collector, int region, pf_ending ending,
                          const void *observations) {
    closing->collector = collector;
    closing->ending = ending;
    closing->observations = observations;
    start_tile(&closing->tile, region);
}

static void flush(Closing *closing) {
    pf_tile *tile = &closing->tile;
    pf_buffer *buffer = closing->collector->buffer;
    if (tile->count == 0) return;
    if (closing->observations) load_observations(closing->collector, tile, closing->observations);
    buffer->close(buffer, tile, closing->ending);
    tile->count = 0;
}

static inline void close_if_open(Closing *closing, int64_t row) {
    if (closing->collector->buffer->open_index[row] < 0) return;
    closing->tile.rows[closing->tile.count++] = row;
    if (closing->tile.count == PF_TILE) flush(closing);
}

// Whether PF_VECTOR rows from `first` all have a finite reward and go on, as most do.
static int is_uneventful(const pf_batch *batch, int64_t first) {
    uint8_t ended = 0;
    int bad = 0;
    for (int i = 0; i < PF_VECTOR; i++)
        ended |= batch->terminals[first + i] | batch->truncations[first + i];
    for (int i = 0; i < PF_VECTOR; i++) bad |= !(pf_abs(batch->rewards[first + i]) <= FLT_MAX);
    return !(ended | bad);
}

void pf_collector_record(pf_collector *collector, int index, pf_rows rows) {
    const pf_batch batch = collector->batch;
    pf_collector_region *region = &collector->regions[index];
    collector->buffer->reward(collector->buffer, index, rows, batch.rewards);
    region->step++;

    Closing terminated, truncated;
    start_closing(&terminated, collector, index, PF_TERMINATED, NULL);
    start_closing(&truncated, collector, index, PF_TRUNCATED, batch.final_observations);
    for (int64_t start = 0; start < rows.count; start += PF_VECTOR) {
        const int64_t end = rows.count - start < PF_VECTOR ? rows.count : start + PF_VECTOR;
        if (!rows.ids && end - start == PF_VECTOR && is_uneventful(&batch, rows.first + start))
            continue;
        for (int64_t at = start; at < end; at++) {
            const int64_t row = pf_row_at(rows, at);
            if (!isfinite(batch.rewards[row])) fail(region, PF_BAD_REWARD, row);
            if (!(batch.terminals[row] | batch.truncations[row])) continue;

            region->stats.episodes++;
            region->stats.episode_returns += batch.episode_returns[row];
            region->stats.episode_lengths += batch.episode_lengths[row];
            close_if_open(batch.terminals[row] ? &terminated : &truncated, row);
        }
    }
    flush(&terminated);
    flush(&truncated);
    pf_behaviour *behaviour = collector->behaviour;
    if (behaviour->after_step && !region->error) behaviour->after_step(behaviour, rows.count);
}

void pf_collector_cut(pf_collector *collector, int index, pf_rows rows) {
    Closing cut;
    start_closing(&cut, collector, index, PF_CUT, collector->batch.observations);
    for (int64_t at = 0; at < rows.count; at++)
        if (collector->batch.masks[pf_row_at(rows, at)]) close_if_open(&cut, pf_row_at(rows, at));
    flush(&cut);
}

void pf_collector_lose(pf_collector *collector, int index, pf_rows rows) {
    Closing lost;
    start_closing(&lost, collector, index, PF_LOST, NULL);
    for (int64_t at = 0; at < rows.count; at++) close_if_open(&lost, pf_row_at(rows, at));
    flush(&lost);
}

typedef struct {
    pf_collector *collector;
    pf_step_envs *step;
    void *envs;
    int steps;
} Job;

static void collect_region(void *context, int index) {
    const Job *job = context;
    pf_collector *collector = job->collector;
    const pf_spec *spec = &collector->spec;
    if (index >= spec->regions) return;
    pf_collector_region *region = &collector->regions[index];
    const pf_rows rows = pf_region_rows(spec, index);
    const int64_t first_env = pf_first_env(spec, index), last_env = pf_first_env(spec, index + 1);
    void *actions = (int32_t *)collector->batch.actions + rows.first * pf_action_columns(spec);
    while (region->step < job->steps && (region->is_paused || !region->error)) {
        if (!region->is_paused) {
            pf_collector_act(collector, index, rows, actions);
            region->step_began = pf_now();
            region->is_paused = !job->step || !job->step(job->envs, first_env, last_env);
            if (region->is_paused) return;
        }
        region->stats.env_seconds += 1e-9 * (double)(pf_now() - region->step_began);
        region->is_paused = 0;
        pf_collector_record(collector, index, rows);
    }
    pf_collector_cut(collector, index, rows);
}

int pf_collect(pf_collector *collector, pf_pool *pool, pf_step_envs *step, void *envs, int steps) {
    Job job = {collector, step, envs, steps};
    pf_pool_run(pool, collect_region, &job);
    for (int index = 0; index < collector->spec.regions; index++)
        if (collector->regions[index].is_paused) return 0;
    return 1;
}
