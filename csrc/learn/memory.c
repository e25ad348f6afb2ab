// Lays out a learner's weights, and allocates and frees its arrays.
#include <stdlib.h>
#include <string.h>

#include "learn/kernels.h"

typedef struct {
    pf_learner *learner; // null to count bytes without allocating
    double bytes;
    int failed;
} Allocator;

// Zeroed, on a cache line of its own, and with room to read a vector past its end.
static void *take(Allocator *allocator, double count, size_t each) {
    pf_learner *learner = allocator->learner;
    allocator->bytes += count * each;
    if (!learner || allocator->failed) return NULL;
    void **list = realloc(learner->allocations, (learner->num_allocations + 1) * sizeof(void *));
    if (list) learner->allocations = list;
    size_t bytes = pf_round_up((size_t)count * each + 4 * PF_GROUP, 128);
    void *memory = list ? aligned_alloc(128, bytes) : NULL;
    allocator->failed = !memory;
    return memory ? list[learner->num_allocations++] = memset(memory, 0, bytes) : NULL;
}

static void lay_out_weights(pf_learner *learner) {
    const pf_config *config = &learner->config;
    const size_t width = learner->width = pf_round_up(config->hidden, PF_GROUP);
    // Rows a whole kibibyte apart would all compete for a few sets of the cache.
    const size_t pitch = learner->pitch = width + (width % 256 == 0 ? PF_GROUP : 0);
    for (int part = 0; part < config->discrete; part++) learner->logits += config->choices[part];
    learner->outputs = learner->logits + config->continuous + 1;
    learner->towers = config->separate_value ? 2 : 1;

    size_t offset = 0;
    for (int index = 0; index < learner->towers; index++) {
        pf_tower *tower = &learner->tower[index];
        tower->first_output = index == 0 ? 0 : learner->outputs - 1;
        tower->outputs = index == 0 ? learner->outputs - (learner->towers - 1) : 1;
        for (int layer = 0; layer < config->layers; layer++) {
            tower->layer[layer] = offset;
            offset += ((layer == 0 ? (size_t)config->features : width) + 1) * pitch;
        }
        tower->head = offset;
        tower->head_bias = tower->head + tower->outputs * pitch;
        offset = tower->head_bias + pf_round_up(tower->outputs, PF_GROUP);
    }
    learner->log_std = offset;
    learner->num_weights = offset + pf_round_up(config->continuous, PF_GROUP);
}

static pf_scratch take_scratch(Allocator *allocator, const pf_learner *learner) {
    const pf_config *config = &learner->config;
    const double width = learner->width, pitch = learner->pitch;
    const size_t row = PF_TILE * sizeof(float);
    pf_scratch scratch = {0};
    scratch.obs = take(allocator, config->features, row);
    scratch.outputs = take(allocator, learner->outputs, row);
    scratch.probs = take(allocator, learner->logits, row);
    scratch.actions = take(allocator, config->discrete + config->continuous, row);
    scratch.legal = take(allocator, learner->logits, PF_TILE);
    scratch.gradient = take(allocator, learner->num_weights, sizeof(float));
    for (int tower = 0; tower < learner->towers; tower++) {
        for (int layer = 0; layer < config->layers; layer++) {
            scratch.hidden[tower][layer] = take(allocator, pitch, row);
            if (layer > 0)
                scratch.transposed[tower][layer] = take(allocator, width * pitch, sizeof(float));
        }
    }
    const double features = pf_round_up(config->features, PF_GROUP);
    for (int i = 0; config->use_muon && i < 4; i++) {
        const double rows = i < 2 && features > width ? features : width;
        scratch.muon[i] = take(allocator, rows * width, sizeof(float));
    }
    return scratch;
}

// Returns how many samples the regions have room for.
static double take_regions(Allocator *allocator, pf_learner *learner) {
    const pf_config *config = &learner->config;
    const double period = (double)learner->repeats * config->features;
    double capacity = 0;
    learner->regions = take(allocator, config->regions, sizeof(pf_region));
    for (int index = 0; index < config->regions; index++) {
        pf_region region = {0};
        region.first_env =
            pf_share_start(config->num_envs, config->block_envs, index, config->regions);
        region.last_env =
            pf_share_start(config->num_envs, config->block_envs, index + 1, config->regions);
        region.obs_sum = take(allocator, period, sizeof(double));
        region.obs_squares = take(allocator, period, sizeof(double));
        // Room for `horizon` actions a row, one carried over, one more for uneven asynchronous
        // batches, and then a spare tile.
        size_t rows = (region.last_env - region.first_env) * config->agents;
        size_t room = pf_round_up(rows * (config->horizon + 2), PF_TILE);
        if (learner->regions) {
            region.start = region.end = (int32_t)capacity;
            region.limit = region.start + (int32_t)room;
            learner->regions[index] = region;
        }
        capacity += room + PF_TILE;
    }
    return capacity;
}

static void take_all(Allocator *allocator, pf_learner *learner) {
    const pf_config *config = &learner->config;
    lay_out_weights(learner);
    learner->repeats = config->features < 64 ? PF_GROUP : 1;
    const double period = (double)learner->repeats * config->features;
    const double rows = (double)config->num_envs * config->agents;
    const double capacity = take_regions(allocator, learner);
    if (allocator->learner) learner->capacity = (int32_t)capacity;

    float **like_weights[] = {&learner->weights, &learner->gradient, &learner->moment1,
                              &learner->moment2};
    for (int i = 0; i < 4; i++)
        *like_weights[i] = take(allocator, learner->num_weights, sizeof(float));
    learner->obs_mean = take(allocator, period, sizeof(float));
    learner->obs_scale = take(allocator, period, sizeof(float));
    learner->open = take(allocator, rows, sizeof(int32_t));
    learner->discounted = take(allocator, rows, sizeof(float));
    learner->groups = take(allocator, capacity / PF_GROUP, sizeof(int32_t));

    pf_samples *samples = &learner->samples;
    float **one_each[] = {&samples->log_prob, &samples->value, &samples->reward,
                          &samples->advantage, &samples->target};
    for (int i = 0; i < 5; i++) *one_each[i] = take(allocator, capacity, sizeof(float));
    samples->obs = take(allocator, capacity * config->features, sizeof(float));
    samples->actions =
        take(allocator, capacity * (config->discrete + config->continuous), sizeof(float));
    samples->legal = take(allocator, config->has_action_masks ? capacity * learner->logits : 0, 1);
    samples->next = take(allocator, capacity, sizeof(int32_t));
    samples->row = take(allocator, capacity, sizeof(int32_t));

    learner->scratch = take(allocator, config->threads, sizeof(pf_scratch));
    for (int thread = 0; thread < config->threads; thread++) {
        pf_scratch scratch = take_scratch(allocator, learner);
        if (learner->scratch) learner->scratch[thread] = scratch;
    }
}

double pf_bytes_needed(const pf_config *config) {
    pf_learner learner = {.config = *config};
    Allocator counter = {0};
    take_all(&counter, &learner);
    return counter.bytes;
}

pf_learner *pf_create(const pf_config *config, int isa) {
    pf_learner *learner = calloc(1, sizeof(pf_learner));
    if (!learner) return NULL;
    learner->config = *config;
    learner->kernels = PF_FOR_ISA(pf_kernel_table, isa);
    Allocator allocator = {.learner = learner};
    take_all(&allocator, learner);
    learner->pool = pf_pool_create(config->threads);
    if (allocator.failed || !learner->pool) {
        pf_destroy(learner);
        return NULL;
    }
    for (int64_t row = 0; row < config->num_envs * config->agents; row++) learner->open[row] = -1;
    return learner;
}

void pf_destroy(pf_learner *learner) {
    if (!learner) return;
    pf_pool_destroy(learner->pool);
    for (int i = 0; i < learner->num_allocations; i++) free(learner->allocations[i]);
    free(learner->allocations);
    free(learner);
}
