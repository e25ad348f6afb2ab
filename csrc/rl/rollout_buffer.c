#include "rl/rollout_buffer.h"

#include <string.h>

uint64_t pf_rollout_key(const pf_rollout_buffer *buffer, int64_t rollout) {
    const Rng rng = pf_seeded_rng(buffer->seed + 0xd1b54a32d192ed03ull * rollout);
    return (uint64_t)rng.key1 << 32 | rng.key0;
}

static void move_open_sample(pf_rollout_buffer *buffer, size_t from, size_t to) {
    const pf_samples *samples = &buffer->samples;
    const size_t capacity = buffer->capacity, features = buffer->spec.features;
    memmove(samples->obs + to * features, samples->obs + from * features, features * sizeof(float));
    for (int part = 0; part < pf_action_columns(&buffer->spec); part++)
        samples->actions[part * capacity + to] = samples->actions[part * capacity + from];
    for (int k = 0; k < pf_mask_columns(&buffer->spec); k++)
        samples->legal[k * capacity + to] = samples->legal[k * capacity + from];
    const size_t state = buffer->policy->state_size;
    memmove(samples->states + to * state, samples->states + from * state, state * sizeof(float));
    samples->log_prob[to] = samples->log_prob[from];
    samples->value[to] = samples->value[from];
    samples->reward[to] = samples->reward[from];
    samples->row[to] = samples->row[from];
    samples->next[to] = PF_NEXT_OPEN;
    buffer->buffer.open_index[samples->row[to]] = (int32_t)to;
}

// Empties each region of all but its open samples, which move to its start.
static uint64_t begin(pf_buffer *self) {
    pf_rollout_buffer *buffer = (pf_rollout_buffer *)self;
    const int32_t *open = self->open_index;
    for (int index = 0; index < buffer->spec.regions; index++) {
        pf_buffer_region *region = &buffer->regions[index];
        const pf_rows rows = pf_region_rows(&buffer->spec, index);
        int32_t oldest = region->end, kept = region->start;
        for (int64_t row = rows.first; row < rows.first + rows.count; row++)
            if (open[row] >= 0 && open[row] < oldest) oldest = open[row];
        for (int32_t sample = oldest; sample < region->end; sample++)
            if (buffer->samples.next[sample] == PF_NEXT_OPEN)
                move_open_sample(buffer, sample, kept++);
        region->end = kept;
        pf_clear_feature_sums(&buffer->policy->normalizer, region->feature_sums);
    }
    return pf_rollout_key(buffer, ++buffer->rollouts);
}

static int has_room(pf_buffer *self, int index, int count) {
    const pf_rollout_buffer *buffer = (pf_rollout_buffer *)self;
    const pf_buffer_region *region = &buffer->regions[index];
    if (count > region->limit - region->end) return 0;
    // The observations' place is out of cache, and can arrive while the behaviour works.
    const size_t features = buffer->spec.features;
    const float *obs = buffer->samples.obs + region->end * features;
    for (size_t i = 0; i < count * features; i += PF_VECTOR) __builtin_prefetch(obs + i, 1, 2);
    return 1;
}

static void open_samples(pf_buffer *self, const pf_tile *tile, pf_decision decision) {
    pf_rollout_buffer *buffer = (pf_rollout_buffer *)self;
    pf_buffer_region *region = &buffer->regions[tile->region];
    const pf_actor_critic *policy = buffer->policy;
    const pf_samples samples = buffer->samples;
    const size_t capacity = buffer->capacity;
    const int32_t first = region->end, count = tile->count;
    policy->kernels->normalize(&policy->normalizer, tile->obs, count,
                               samples.obs + (size_t)first * buffer->spec.features,
                               &region->feature_sums);

    const size_t state = policy->state_size;
    if (state)
        memcpy(samples.states + first * state, policy->scratch[tile->region].states,
               count * state * sizeof(float));

    // Whole columns are copied: a region has that much room past its last sample.
    memcpy(samples.log_prob + first, decision.extras[PF_LOG_PROB], sizeof(pf_column));
    memcpy(samples.value + first, decision.extras[PF_VALUE], sizeof(pf_column));
    for (int part = 0; part < pf_action_columns(&buffer->spec); part++)
        memcpy(samples.actions + part * capacity + first, decision.actions[part],
               sizeof(pf_column));
    for (int k = 0; k < pf_mask_columns(&buffer->spec); k++)
        memcpy(samples.legal + k * capacity + first, tile->legal[k], sizeof(pf_flag_column));

    for (int i = 0; i < count; i++) {
        samples.next[first + i] = PF_NEXT_OPEN;
        samples.reward[first + i] = 0.0f;
        samples.row[first + i] = (int32_t)tile->rows[i];
    }
    int32_t *open = self->open_index;
    for (int i = 0; i < count; i++) {
        const int32_t before = open[tile->rows[i]];
        if (before >= 0) samples.next[before] = first + i;
        open[tile->rows[i]] = first + i;
    }
    region->end += count;
}

// Whether `count` rows have open samples that follow one another, as they do if all just acted.
static int are_consecutive(const int32_t *open, int32_t count) {
    int32_t gaps = 0;
    for (int32_t i = 0; i < count; i++) gaps |= (open[i] - i) ^ open[0];
    return count > 0 && open[0] >= 0 && !gaps;
}

static void add_rewards(pf_buffer *self, int region, pf_rows rows, const float *rewards) {
    (void)region;
    float *sums = ((pf_rollout_buffer *)self)->samples.reward;
    const int32_t *open = self->open_index;
    if (!rows.ids && are_consecutive(open + rows.first, (int32_t)rows.count)) {
        float *restrict run = sums + open[rows.first]; // the usual case vectorises
        for (int64_t at = 0; at < rows.count; at++) run[at] += rewards[rows.first + at];
        return;
    }
    for (int64_t at = 0; at < rows.count; at++) {
        const int64_t row = pf_row_at(rows, at);
        if (open[row] >= 0) sums[open[row]] += rewards[row];
    }
}

static void close_samples(pf_buffer *self, const pf_tile *tile, pf_ending ending) {
    static const int32_t NEXT[] = {
        [PF_TERMINATED] = PF_NEXT_ENDED,
        [PF_TRUNCATED] = PF_NEXT_ENDED,
        [PF_CUT] = PF_NEXT_CUT,
        [PF_LOST] = PF_NEXT_DROPPED,
    };
    const pf_rollout_buffer *buffer = (pf_rollout_buffer *)self;
    const float *values = tile->obs ? pf_actor_critic_values(buffer->policy, tile) : NULL;
    for (int i = 0; i < tile->count; i++) {
        int32_t *open = &self->open_index[tile->rows[i]];
        buffer->samples.next[*open] = NEXT[ending];
        buffer->samples.target[*open] = values ? values[i] : 0.0f;
        *open = -1;
    }
    const size_t state = buffer->policy->state_size; // an agent's memory ends with its episode
    for (int i = 0; state && ending != PF_CUT && i < tile->count; i++)
        memset(buffer->policy->states + tile->rows[i] * state, 0, state * sizeof(float));
}

static void take_regions(pf_rollout_buffer *buffer, int horizon, pf_arena *arena) {
    buffer->regions = pf_take(arena, buffer->spec.regions, sizeof(pf_buffer_region));
    for (int index = 0; index < buffer->spec.regions; index++) {
        // Room for `horizon` actions a row, one carried over, one more for uneven asynchronous
        // batches, and then a spare tile.
        const size_t rows = pf_region_rows(&buffer->spec, index).count;
        const size_t start = buffer->capacity, room = pf_round_up(rows * (horizon + 2), PF_TILE);
        const pf_buffer_region region = {
            .start = (int32_t)start,
            .end = (int32_t)start,
            .limit = (int32_t)(start + room),
            .feature_sums = pf_take_feature_sums(&buffer->policy->normalizer, arena),
        };
        if (arena->memory) buffer->regions[index] = region;
        buffer->capacity += room + PF_TILE;
    }
}

void pf_rollout_buffer_init(pf_rollout_buffer *buffer, const pf_actor_critic *policy, int horizon,
                            int sequence_length, uint64_t seed, pf_arena *arena) {
    const pf_spec *spec = &policy->spec;
    *buffer = (pf_rollout_buffer){
        .buffer = {begin, has_room, open_samples, add_rewards, close_samples, NULL},
        .spec = *spec,
        .policy = policy,
        .seed = seed,
    };
    take_regions(buffer, horizon, arena);
    const int64_t rows = spec->num_envs * spec->agents;
    const double capacity = buffer->capacity;
    buffer->buffer.open_index = pf_take(arena, rows, sizeof(int32_t));
    for (int64_t row = 0; arena->memory && row < rows; row++) buffer->buffer.open_index[row] = -1;
    buffer->discounted = pf_take(arena, rows, sizeof(float));
    // Any two bundles in a row hold more than a tile, so there are fewer of them than of groups.
    buffer->groups = pf_take(arena, capacity / PF_GROUP, sizeof(int32_t));
    if (policy->state_size) {
        pf_sequences *sequences = &buffer->sequences;
        sequences->length = sequence_length < horizon + 2 ? sequence_length : horizon + 2;
        sequences->order = pf_take(arena, capacity, sizeof(int32_t));
        sequences->bundles = pf_take(arena, capacity / PF_GROUP + 1, sizeof(int32_t));
        sequences->is_listed = pf_take(arena, capacity, 1);
    }

    pf_samples *samples = &buffer->samples;
    float **one_each[] = {&samples->log_prob, &samples->value, &samples->reward,
                          &samples->advantage, &samples->target};
    for (int i = 0; i < 5; i++) *one_each[i] = pf_take(arena, capacity, sizeof(float));
    samples->obs = pf_take(arena, capacity * spec->features, sizeof(float));
    samples->states = pf_take(arena, capacity * policy->state_size, sizeof(float));
    samples->actions = pf_take(arena, capacity * pf_action_columns(spec), sizeof(float));
    samples->legal = pf_take(arena, capacity * pf_mask_columns(spec), 1);
    samples->next = pf_take(arena, capacity, sizeof(int32_t));
    samples->row = pf_take(arena, capacity, sizeof(int32_t));
}

int32_t pf_rollout_buffer_reopen(pf_rollout_buffer *buffer, int64_t row) {
    int index = 0;
    while (row >= pf_first_env(&buffer->spec, index + 1) * buffer->spec.agents) index++;
    const int32_t sample = buffer->regions[index].end++;
    buffer->samples.row[sample] = (int32_t)row;
    buffer->samples.next[sample] = PF_NEXT_OPEN;
    return buffer->buffer.open_index[row] = sample;
}

// A region's last group is filled out with samples that are not trained on.
static void list_groups(pf_rollout_buffer *buffer) {
    buffer->num_groups = 0;
    for (int index = 0; index < buffer->spec.regions; index++) {
        const pf_buffer_region *region = &buffer->regions[index];
        for (int32_t first = region->start; first < region->end; first += PF_GROUP)
            buffer->groups[buffer->num_groups++] = first;
        for (int32_t spare = region->end; spare % PF_GROUP; spare++)
            buffer->samples.next[spare] = PF_NEXT_DROPPED;
    }
}

// Lists the sequence that starts at `sample` from `end` on, and returns the new end.
static int32_t list_sequence(pf_rollout_buffer *buffer, int32_t sample, int32_t end) {
    const pf_sequences *sequences = &buffer->sequences;
    const int32_t *next = buffer->samples.next, start = end;
    while (sample >= 0 && next[sample] >= PF_NEXT_ENDED && end - start < sequences->length) {
        sequences->is_listed[sample] = 1;
        sequences->order[end] = end == start ? ~sample : sample;
        sample = next[sample];
        end++;
    }
    return end;
}

static void list_bundles(pf_rollout_buffer *buffer) {
    const pf_sequences *sequences = &buffer->sequences;
    int32_t count = 0, end = 0;
    memset(sequences->is_listed, 0, buffer->capacity);
    for (int index = 0; index < buffer->spec.regions; index++) {
        const pf_buffer_region *region = &buffer->regions[index];
        for (int32_t sample = region->start; sample < region->end; sample++) {
            if (sequences->is_listed[sample]) continue;
            const int32_t start = end;
            end = list_sequence(buffer, sample, start);
            if (end > start && (!count || end - sequences->bundles[count - 1] > PF_TILE))
                sequences->bundles[count++] = start;
        }
    }
    sequences->bundles[count] = end;
    buffer->num_groups = count;
    for (int32_t bundle = 0; bundle < count; bundle++) buffer->groups[bundle] = bundle;
}

int64_t pf_rollout_buffer_shuffle(pf_rollout_buffer *buffer, int epoch, int64_t size) {
    const int is_recurrent = buffer->policy->state_size > 0;
    if (epoch == 0) is_recurrent ? list_bundles(buffer) : list_groups(buffer);
    int32_t *groups = buffer->groups;
    const uint64_t key = pf_rollout_key(buffer, buffer->rollouts);
    Rng rng = pf_stream(key, -1 - (int64_t)epoch); // action noise has those from 0
    for (int i = buffer->num_groups - 1; i > 0; i--) {
        int other = pf_below(&rng, i + 1);
        int32_t swapped = groups[i];
        groups[i] = groups[other];
        groups[other] = swapped;
    }
    if (size < PF_GROUP) size = PF_GROUP;
    const int64_t count = buffer->num_groups;
    const int64_t samples = is_recurrent ? buffer->sequences.bundles[count] : count * PF_GROUP;
    int64_t minibatches = (samples + size / 2) / size;
    if (minibatches > count) minibatches = count;
    return minibatches > 0 ? minibatches : 1;
}

pf_minibatch pf_rollout_buffer_minibatch(const pf_rollout_buffer *buffer, int64_t index,
                                         int64_t minibatches) {
    const pf_minibatch whole = {buffer->groups, buffer->num_groups};
    return pf_minibatch_part(whole, index, minibatches);
}
