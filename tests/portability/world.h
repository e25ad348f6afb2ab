// Loads an env's library and makes a batch for it, as puffer.ocean does in Python.
#pragma once

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "batch/isa.h"
#include "driver/library.h"
#include "env/data.h"
#include "env/random.h"

#define REQUIRE(condition) \
    if (!(condition)) exit((fprintf(stderr, "%s:%d: %s\n", __FILE__, __LINE__, #condition), 1))

typedef struct {
    const char *name;
    uint8_t *data;
    size_t bytes;
} Array;

typedef struct {
    const pf_env *env;
    pf_shape shape;
    pf_world world;
    int num_envs, rows, features, logits, num_arrays;
    float *action_range; // (low, high) pairs
    Array arrays[24];
} Envs;

static void *add_array(Envs *envs, const char *name, size_t bytes) {
    size_t room = bytes / 128 * 128 + 512; // with space for the pf_data that follow the parameters
    uint8_t *data = memset(aligned_alloc(128, room), 0, room);
    envs->arrays[envs->num_arrays++] = (Array){name, data, bytes};
    return data;
}

static void *default_params(Envs *envs, int max_steps) {
    union {
        int whole;
        float real;
    } *params = add_array(envs, "params", 4 * envs->env->num_params);
    static const int zero;
    pf_data *data = (pf_data *)(params + (envs->env->num_params + 1) / 2 * 2);
    for (int i = 0; i < envs->env->num_data; i++) data[i].pf_values = &zero; // all are left out
    for (int i = 0; i < envs->env->num_params; i++) {
        const pf_param *param = &envs->env->params[i];
        if (strcmp(param->type, "float") == 0)
            params[i].real = (float)param->value;
        else
            params[i].whole = (int)param->value;
    }
    if (params[0].whole > max_steps) params[0].whole = max_steps;
    return params;
}

// About `rows` rows of envs that have been reset, on the widest instruction set of this CPU.
static Envs make_envs(const char *library, int rows, int max_steps) {
    const char *symbols[] = {"pf_env_baseline", "pf_env_avx2", "pf_env_avx512"};
    void *loaded = dlopen(library, RTLD_NOW);
    REQUIRE(loaded);
    Envs envs = {.env = dlsym(loaded, symbols[pf_best_isa()]), .features = 1};
    REQUIRE(envs.env);
    const pf_shape *shape = &envs.shape;
    envs.world.params = default_params(&envs, max_steps);
    envs.env->describe(envs.world.params, &envs.shape);
    envs.num_envs = rows / shape->agents > 3 ? rows / shape->agents : 3;
    envs.rows = rows = envs.num_envs * shape->agents;
    for (int i = 0; i < shape->obs_dims; i++) envs.features *= shape->obs_shape[i];
    for (int i = 0; i < shape->discrete; i++) envs.logits += shape->choices[i];

    envs.action_range = add_array(&envs, "action_range", 8 * shape->continuous);
    envs.env->ranges(envs.world.params, add_array(&envs, "observation_range", 8 * envs.features),
                     envs.action_range);
    int blocks = (envs.num_envs + shape->block_envs - 1) / shape->block_envs;
    envs.world.state = add_array(&envs, "state", blocks * shape->block_bytes);
#define ADD(field, bytes) envs.world.batch.field = add_array(&envs, #field, bytes)
    ADD(observations, rows * envs.features * (shape->obs_is_bytes ? 1 : 4));
    ADD(final_observations, rows * envs.features * (shape->obs_is_bytes ? 1 : 4));
    ADD(actions, rows * 4 * (shape->discrete + shape->continuous));
    ADD(rewards, rows * 4);
    ADD(terminals, rows);
    ADD(truncations, rows);
    ADD(episode_returns, rows * 4);
    ADD(episode_lengths, rows * 4);
    ADD(masks, rows);
    ADD(env_resets, envs.num_envs);
    if (shape->has_action_masks) ADD(action_masks, rows * envs.logits);
    if (envs.env->num_metrics) ADD(episode_metrics, envs.num_envs * 4 * envs.env->num_metrics);

    uint64_t seeds[envs.num_envs];
    for (int i = 0; i < envs.num_envs; i++) seeds[i] = i;
    envs.env->reset(&envs.world, envs.num_envs, seeds, NULL);
    return envs;
}
