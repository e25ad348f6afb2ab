#include "rl/ppo.h"

void pf_ppo_init(pf_ppo *ppo, pf_rollout_buffer *buffer, pf_optimizer *optimizer, int isa,
                 pf_arena *arena) {
    const pf_spec *spec = &buffer->spec;
    *ppo = (pf_ppo){
        .buffer = buffer,
        .optimizer = optimizer,
        .differentiate = PF_FOR_ISA(pf_ppo_differentiate, isa),
        .scratch = pf_take(arena, optimizer->threads, sizeof(pf_ppo_scratch)),
    };
    for (int thread = 0; thread < optimizer->threads; thread++) {
        pf_ppo_scratch scratch = {.obs = pf_take(arena, spec->features, sizeof(pf_column))};
        scratch.actions = pf_take(arena, pf_action_columns(spec), sizeof(pf_column));
        if (spec->has_action_masks)
            scratch.legal = pf_take(arena, spec->parts.logits, sizeof(pf_flag_column));
        if (arena->memory) ppo->scratch[thread] = scratch;
    }
}

typedef struct {
    const pf_ppo *ppo;
    const pf_ppo_settings *settings;
    pf_minibatch minibatch;
} Job;

static void differentiate_share(void *context, int thread) {
    const Job *job = context;
    const pf_ppo *ppo = job->ppo;
    ppo->differentiate(ppo, thread, job->settings,
                       pf_minibatch_part(job->minibatch, thread, ppo->optimizer->threads));
}

static double samples_seen(const pf_ppo *ppo) {
    double samples = 0;
    for (int thread = 0; thread < ppo->optimizer->threads; thread++)
        samples += ppo->scratch[thread].losses.samples;
    return samples;
}

int pf_ppo_train_epoch(pf_ppo *ppo, const pf_ppo_settings *settings, int epoch) {
    const int64_t minibatches =
        pf_rollout_buffer_shuffle(ppo->buffer, epoch, settings->minibatch_size);
    for (int64_t index = 0; index < minibatches; index++) {
        Job job = {ppo, settings, pf_rollout_buffer_minibatch(ppo->buffer, index, minibatches)};
        const double before = samples_seen(ppo);
        pf_pool_run(ppo->optimizer->pool, differentiate_share, &job);
        const double samples = samples_seen(ppo) - before;
        if (samples == 0) continue;
        if (!pf_optimizer_step(ppo->optimizer, &settings->optimizer, (float)(1 / samples)))
            return 0;
    }
    return 1;
}

pf_ppo_losses pf_ppo_take_losses(pf_ppo *ppo) {
    pf_ppo_losses total = {0};
    for (int thread = 0; thread < ppo->optimizer->threads; thread++) {
        pf_ppo_losses *own = &ppo->scratch[thread].losses;
        total.policy += own->policy;
        total.value += own->value;
        total.entropy += own->entropy;
        total.kl += own->kl;
        total.clipped += own->clipped;
        total.samples += own->samples;
        *own = (pf_ppo_losses){0};
    }
    return total;
}
