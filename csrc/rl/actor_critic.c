#include "rl/actor_critic.h"

#include <string.h>

static const float *normalized(const pf_actor_critic *policy, const pf_tile *tile) {
    if (!policy->normalizer.is_on) return tile->obs;
    float *inputs = policy->scratch[tile->region].inputs;
    policy->kernels->normalize(&policy->normalizer, tile->obs, tile->count, inputs, NULL);
    return inputs;
}

// Runs its statement for the actor, and then for any other critic.
#define EACH_MLP(policy, mlp)                    \
    for (const pf_mlp *mlp = policy->actor; mlp; \
         mlp = mlp == policy->critic ? NULL : policy->critic)

void pf_actor_critic_start_from(const pf_actor_critic *policy, int thread, int sample,
                                const float *state) {
    EACH_MLP(policy, mlp) {
        mlp->scratch[thread].core.previous[sample] =
            state ? state : pf_mlp_memory(mlp, thread, sample - 1);
        if (state) state += mlp->state_size;
    }
}

void pf_actor_critic_state_after(const pf_actor_critic *policy, int thread, int sample,
                                 float *out) {
    EACH_MLP(policy, mlp) {
        memcpy(out, pf_mlp_memory(mlp, thread, sample), mlp->state_size * sizeof(float));
        out += mlp->state_size;
    }
}

void pf_actor_critic_clear_carry(const pf_actor_critic *policy, int thread) {
    EACH_MLP(policy, mlp) {
        memset(mlp->scratch[thread].core.carry, 0, mlp->state_size * sizeof(float));
    }
}

// Starts each of a tile's samples from a copy of its row's memory.
static void recall(const pf_actor_critic *policy, const pf_tile *tile) {
    const size_t size = policy->state_size;
    for (int i = 0; size && i < tile->count; i++) {
        float *state = policy->scratch[tile->region].states + i * size;
        memcpy(state, policy->states + tile->rows[i] * size, size * sizeof(float));
        pf_actor_critic_start_from(policy, tile->region, i, state);
    }
}

pf_prediction pf_actor_critic_forward(const pf_actor_critic *policy, int thread,
                                      const float *inputs, const pf_flag_column *legal, int count) {
    const pf_kernels *kernels = policy->kernels;
    pf_column *outputs = kernels->forward(policy->actor, thread, inputs, count);
    pf_column *critic_outputs = outputs;
    if (policy->critic != policy->actor)
        critic_outputs = kernels->forward(policy->critic, thread, inputs, count);
    const pf_distribution distribution = {
        .parts = policy->spec.parts,
        .outputs = outputs,
        .probs = policy->scratch[thread].probs,
        .legal = legal,
        .log_std = pf_weights(&policy->log_std),
    };
    kernels->prepare_distribution(&distribution);
    return (pf_prediction){distribution, critic_outputs[policy->critic->outputs - 1]};
}

const float *pf_actor_critic_values(const pf_actor_critic *policy, const pf_tile *tile) {
    const pf_mlp *critic = policy->critic;
    const float *inputs = normalized(policy, tile);
    recall(policy, tile);
    return policy->kernels->forward(critic, tile->region, inputs, tile->count)[critic->outputs - 1];
}

void pf_actor_critic_outputs(const pf_actor_critic *policy, const float *obs, int64_t count,
                             float *out) {
    const int width = policy->spec.parts.logits + policy->spec.parts.continuous;
    float *inputs = policy->scratch[0].inputs;
    for (int64_t first = 0; first < count; first += PF_TILE) {
        const int rows = count - first < PF_TILE ? (int)(count - first) : PF_TILE;
        const float *raw = obs + first * policy->spec.features;
        policy->kernels->normalize(&policy->normalizer, raw, rows, inputs, NULL);
        pf_column *outputs = policy->kernels->forward(policy->actor, 0, inputs, rows);
        for (int i = 0; i < rows; i++)
            for (int k = 0; k < width; k++) *out++ = outputs[k][i];
    }
}

void pf_actor_critic_begin_backward(const pf_actor_critic *policy, int thread) {
    pf_clear_gradient(&policy->parameters, thread);
    EACH_MLP(policy, mlp) { policy->kernels->begin_backward(mlp, thread); }
}

void pf_actor_critic_clear_gradient(const pf_actor_critic *policy, int gradient) {
    pf_clear_gradient(&policy->parameters, gradient);
    EACH_MLP(policy, mlp) { pf_clear_gradient(&mlp->parameters, gradient); }
}

void pf_actor_critic_backward(const pf_actor_critic *policy, int thread, int gradient,
                              const float *inputs, int count) {
    EACH_MLP(policy, mlp) { policy->kernels->backward(mlp, thread, gradient, inputs, count); }
}

static pf_decision act(pf_behaviour *self, const pf_tile *tile, const pf_noise *noise) {
    const pf_actor_critic *policy = (pf_actor_critic *)self;
    const pf_actor_critic_scratch *scratch = &policy->scratch[tile->region];
    recall(policy, tile);
    const pf_prediction prediction = pf_actor_critic_forward(
        policy, tile->region, normalized(policy, tile), tile->legal, tile->count);
    policy->kernels->sample(&prediction.distribution, noise, scratch->actions);
    policy->kernels->log_prob(&prediction.distribution, scratch->actions,
                              scratch->extras[PF_LOG_PROB]);
    memcpy(scratch->extras[PF_VALUE], prediction.values, sizeof(pf_column));
    for (int i = 0; policy->state_size && i < tile->count; i++)
        pf_actor_critic_state_after(policy, tile->region, i,
                                    policy->states + tile->rows[i] * policy->state_size);
    return (pf_decision){scratch->actions, scratch->extras};
}

void pf_actor_critic_init(pf_actor_critic *policy, const pf_spec *spec, const pf_mlp *actor,
                          const pf_mlp *critic, int threads, int isa, pf_arena *arena) {
    *policy = (pf_actor_critic){
        .behaviour = {.act = act},
        .spec = *spec,
        .kernels = pf_kernels_for(isa),
        .actor = actor,
        .critic = critic,
    };
    EACH_MLP(policy, mlp) { policy->state_size += mlp->state_size; }
    const double rows = spec->num_envs * spec->agents;
    policy->states = pf_take(arena, rows * policy->state_size, sizeof(float));
    pf_normalizer_init(&policy->normalizer, spec->features, arena);
    policy->log_std = pf_add_vector(&policy->parameters, spec->parts.continuous);
    pf_parameters_init(&policy->parameters, threads, arena);
    policy->scratch = pf_take(arena, threads, sizeof(pf_actor_critic_scratch));
    for (int thread = 0; thread < threads; thread++) {
        pf_actor_critic_scratch scratch;
        scratch.inputs = pf_take(arena, spec->features, sizeof(pf_column));
        scratch.probs = pf_take(arena, spec->parts.logits, sizeof(pf_column));
        scratch.actions = pf_take(arena, pf_action_columns(spec), sizeof(pf_column));
        scratch.extras = pf_take(arena, PF_NUM_EXTRAS, sizeof(pf_column));
        scratch.states = pf_take(arena, policy->state_size, sizeof(pf_column));
        if (arena->memory) policy->scratch[thread] = scratch;
    }
}
