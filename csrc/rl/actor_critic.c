#include "rl/actor_critic.h"

#include <string.h>

static const float *normalized(const pf_actor_critic *policy, const pf_tile *tile) {
    if (!policy->normalizer.is_on) return tile->obs;
    float *inputs = policy->scratch[tile->region].inputs;
    policy->kernels->normalize(&policy->normalizer, tile->obs, tile->count, inputs, NULL);
    return inputs;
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
    policy->kernels->begin_backward(policy->actor, thread);
    if (policy->critic != policy->actor) policy->kernels->begin_backward(policy->critic, thread);
}

void pf_actor_critic_clear_gradient(const pf_actor_critic *policy, int gradient) {
    pf_clear_gradient(&policy->parameters, gradient);
    pf_clear_gradient(&policy->actor->parameters, gradient);
    if (policy->critic != policy->actor) pf_clear_gradient(&policy->critic->parameters, gradient);
}

void pf_actor_critic_backward(const pf_actor_critic *policy, int thread, int gradient,
                              const float *inputs, int count) {
    policy->kernels->backward(policy->actor, thread, gradient, inputs, count);
    if (policy->critic != policy->actor)
        policy->kernels->backward(policy->critic, thread, gradient, inputs, count);
}

static pf_decision act(pf_behaviour *self, const pf_tile *tile, const pf_noise *noise) {
    const pf_actor_critic *policy = (pf_actor_critic *)self;
    const pf_actor_critic_scratch *scratch = &policy->scratch[tile->region];
    const pf_prediction prediction = pf_actor_critic_forward(
        policy, tile->region, normalized(policy, tile), tile->legal, tile->count);
    policy->kernels->sample(&prediction.distribution, noise, scratch->actions);
    policy->kernels->log_prob(&prediction.distribution, scratch->actions,
                              scratch->extras[PF_LOG_PROB]);
    memcpy(scratch->extras[PF_VALUE], prediction.values, sizeof(pf_column));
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
        if (arena->memory) policy->scratch[thread] = scratch;
    }
}
