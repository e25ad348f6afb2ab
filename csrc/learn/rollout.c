// Turns what a batch reports into samples. learner.h describes their life.
#include <math.h>
#include <string.h>

#include "env/maths.h"
#include "learn/kernels.h"
#include "sync/clock.h"

// Up to a tile of rows, with the position that each has among the rows of the call.
typedef struct {
    int count;
    int64_t row[PF_TILE], position[PF_TILE];
} Picked;

static int64_t row_at(pf_rows rows, int64_t position) {
    return rows.ids ? rows.ids[position] : rows.first + position;
}

static void fail(pf_region *region, int error, int64_t row) {
    if (region->error) return;
    region->error = error;
    region->error_row = row;
}

// Picks the next rows whose action counts, and moves `position` past them.
static void pick_live(Picked *picked, const pf_batch *batch, pf_rows rows, int64_t *position) {
    int64_t at = *position;
    int count = 0;
    for (; at < rows.count && count < PF_TILE; at++) {
        int64_t row = row_at(rows, at);
        picked->row[count] = row;
        picked->position[count] = at;
        count += batch->masks[row] != 0;
    }
    picked->count = count;
    *position = at;
}

// Fills out[count][features] with the picked rows of `source`, normalised.
static void load_observations(const pf_learner *learner, pf_region *region, const void *source,
                              const Picked *picked, float *restrict out, bool counted) {
    const size_t features = learner->config.features;
    for (int i = 0, run; i < picked->count; i += run) {
        for (run = 1; i + run < picked->count && picked->row[i + run] == picked->row[i] + run;)
            run++;
        size_t first = picked->row[i] * features, size = run * features;
        if (learner->config.obs_is_bytes) {
            for (size_t j = 0; j < size; j++)
                out[i * features + j] = ((const uint8_t *)source)[first + j];
        } else {
            memcpy(out + i * features, (const float *)source + first, size * sizeof(float));
        }
    }
    if (learner->kernels->normalize(learner, out, picked->count, counted ? region : NULL)) return;
    for (int i = 0; i < picked->count; i++)
        for (size_t j = 0; j < features; j++)
            if (!isfinite(((const float *)source)[picked->row[i] * features + j]))
                fail(region, PF_BAD_OBSERVATION, picked->row[i]);
}

// Closes the picked rows' open samples, to bootstrap from the value of their rows in `source`.
static void close_with_value(pf_learner *learner, int index, const void *source, Picked *picked,
                             int32_t ending) {
    if (picked->count == 0) return;
    pf_scratch *scratch = &learner->scratch[index];
    load_observations(learner, &learner->regions[index], source, picked, scratch->obs, false);
    learner->kernels->value(learner, scratch, picked->count);
    for (int i = 0; i < picked->count; i++) {
        int32_t *open = &learner->open[picked->row[i]];
        if (*open < 0) continue;
        learner->samples.next[*open] = ending;
        learner->samples.target[*open] = scratch->outputs[learner->outputs - 1][i];
        *open = -1;
    }
    picked->count = 0;
}

// Writes the tile's actions as the env takes them: continuous parts scaled and clipped.
static void send_actions(const pf_learner *learner, const pf_scratch *scratch, const Picked *picked,
                         void *actions) {
    const pf_config *config = &learner->config;
    const int width = config->discrete + config->continuous, count = picked->count;
    for (int part = 0; part < config->discrete; part++) {
        const float *drawn = scratch->actions[part];
        for (int i = 0; i < count; i++) {
            int64_t at = picked->position[i] * width + part;
            if (config->continuous)
                ((float *)actions)[at] = drawn[i];
            else
                ((int32_t *)actions)[at] = (int32_t)drawn[i];
        }
    }
    for (int part = 0; part < config->continuous; part++) {
        const float *drawn = scratch->actions[config->discrete + part];
        const float center = config->center[part], radius = config->radius[part];
        const float low = config->low[part], high = config->high[part];
        float *column = (float *)actions + config->discrete + part;
        for (int i = 0; i < count; i++)
            column[picked->position[i] * width] = pf_clamp(center + radius * drawn[i], low, high);
    }
}

void pf_act(pf_learner *learner, int index, const pf_batch *batch, pf_rows rows, void *actions) {
    const pf_config *config = &learner->config;
    const pf_samples samples = learner->samples;
    const size_t capacity = learner->capacity, logits = learner->logits;
    pf_region *region = &learner->regions[index];
    int32_t *open = learner->open;
    memset(actions, 0, rows.count * (config->discrete + config->continuous) * 4); // masked rows'

    for (int64_t position = 0; position < rows.count;) {
        Picked picked;
        pick_live(&picked, batch, rows, &position);
        const int32_t first = region->end, count = picked.count;
        if (count == 0) return;
        if (count > region->limit - first) return fail(region, PF_FULL, picked.row[0]);

        float *obs = samples.obs + (size_t)first * config->features;
        load_observations(learner, region, batch->observations, &picked, obs, true);
        for (size_t k = 0; config->has_action_masks && k < logits; k++)
            for (int i = 0; i < count; i++)
                samples.legal[k * capacity + first + i] =
                    batch->action_masks[picked.row[i] * logits + k];
        learner->kernels->act(learner, &learner->scratch[index], first, count);
        send_actions(learner, &learner->scratch[index], &picked, actions);

        for (int i = 0; i < count; i++) {
            samples.next[first + i] = PF_OPEN;
            samples.reward[first + i] = 0.0f;
            samples.row[first + i] = (int32_t)picked.row[i];
        }
        for (int i = 0; i < count; i++) {
            int32_t before = open[picked.row[i]];
            if (before >= 0) samples.next[before] = first + i;
            open[picked.row[i]] = first + i;
        }
        region->end += count;
        region->steps += count;
    }
}

void pf_record(pf_learner *learner, int index, const pf_batch *shared, pf_rows rows) {
    const pf_batch batch = *shared;
    const pf_samples samples = learner->samples;
    pf_region *region = &learner->regions[index];
    int32_t *open = learner->open;
    Picked truncated;
    truncated.count = 0;
    for (int64_t position = 0; position < rows.count; position++) {
        const int64_t row = row_at(rows, position);
        const int32_t sample = open[row];
        const float reward = batch.rewards[row];
        if (!isfinite(reward)) fail(region, PF_BAD_REWARD, row);
        if (sample >= 0) samples.reward[sample] += reward;
        if (!(batch.terminals[row] | batch.truncations[row])) continue;

        region->episodes++;
        region->episode_returns += batch.episode_returns[row];
        region->episode_lengths += batch.episode_lengths[row];
        if (sample < 0) continue;
        if (batch.terminals[row]) {
            samples.next[sample] = PF_ENDED;
            samples.target[sample] = 0.0f;
            open[row] = -1;
        } else {
            truncated.row[truncated.count++] = row;
            if (truncated.count == PF_TILE)
                close_with_value(learner, index, batch.final_observations, &truncated, PF_ENDED);
        }
    }
    close_with_value(learner, index, batch.final_observations, &truncated, PF_ENDED);
}

void pf_bootstrap(pf_learner *learner, int index, const pf_batch *batch, pf_rows rows) {
    for (int64_t position = 0; position < rows.count;) {
        Picked picked;
        pick_live(&picked, batch, rows, &position);
        close_with_value(learner, index, batch->observations, &picked, PF_CUT);
    }
}

static void move_sample(pf_learner *learner, size_t from, size_t to) {
    const pf_config *config = &learner->config;
    const pf_samples *samples = &learner->samples;
    const size_t capacity = learner->capacity, features = config->features;
    memmove(samples->obs + to * features, samples->obs + from * features, features * sizeof(float));
    for (int part = 0; part < config->discrete + config->continuous; part++)
        samples->actions[part * capacity + to] = samples->actions[part * capacity + from];
    for (int k = 0; config->has_action_masks && k < learner->logits; k++)
        samples->legal[k * capacity + to] = samples->legal[k * capacity + from];
    samples->log_prob[to] = samples->log_prob[from];
    samples->value[to] = samples->value[from];
    samples->reward[to] = samples->reward[from];
    samples->row[to] = samples->row[from];
    samples->next[to] = PF_OPEN;
    learner->open[samples->row[to]] = (int32_t)to;
}

void pf_begin_rollout(pf_learner *learner) {
    const pf_config *config = &learner->config;
    const size_t period = (size_t)learner->repeats * config->features;
    learner->rollouts++;
    for (int index = 0; index < config->regions; index++) {
        pf_region *region = &learner->regions[index];
        int32_t oldest = region->end, kept = region->start;
        for (int64_t row = region->first_env * config->agents;
             row < region->last_env * config->agents; row++)
            if (learner->open[row] >= 0 && learner->open[row] < oldest) oldest = learner->open[row];
        for (int32_t sample = oldest; sample < region->end; sample++)
            if (learner->samples.next[sample] == PF_OPEN) move_sample(learner, sample, kept++);
        region->end = kept;
        region->steps = region->episodes = 0;
        region->episode_returns = region->episode_lengths = region->env_seconds = 0;
        memset(region->obs_sum, 0, period * sizeof(double));
        memset(region->obs_squares, 0, period * sizeof(double));
    }
}

int32_t pf_reopen(pf_learner *learner, int64_t row) {
    pf_region *region = learner->regions;
    while (row >= region->last_env * learner->config.agents) region++;
    int32_t sample = region->end++;
    learner->samples.row[sample] = (int32_t)row;
    learner->samples.next[sample] = PF_OPEN;
    return learner->open[row] = sample;
}

typedef struct {
    pf_learner *learner;
    const pf_env *env;
    const pf_world *world;
} Game;

static void play_region(void *context, int index) {
    const Game *game = context;
    pf_learner *learner = game->learner;
    const pf_config *config = &learner->config;
    if (index >= config->regions) return;
    pf_region *region = &learner->regions[index];
    const pf_batch *batch = &game->world->batch;
    const pf_rows rows = {NULL, region->first_env * config->agents,
                          (region->last_env - region->first_env) * config->agents};
    void *actions =
        (int32_t *)batch->actions + rows.first * (config->discrete + config->continuous);
    for (int step = 0; step < config->horizon && !region->error; step++) {
        pf_act(learner, index, batch, rows, actions);
        const int64_t began = pf_now();
        game->env->step(game->world, region->first_env, region->last_env, NULL);
        region->env_seconds += 1e-9 * (double)(pf_now() - began);
        pf_record(learner, index, batch, rows);
    }
    pf_bootstrap(learner, index, batch, rows);
}

void pf_play_rollout(pf_learner *learner, const pf_env *env, const pf_world *world) {
    Game game = {learner, env, world};
    pf_pool_run(learner->pool, play_region, &game);
}
