#include "rl/ppo.h"

#include <string.h>

void pf_ppo_init(pf_ppo *ppo, pf_rollout_buffer *buffer, pf_optimizer *optimizer, int isa,
                 pf_arena *arena) {
    const pf_spec *spec = &buffer->spec;
    *ppo = (pf_ppo){
        .buffer = buffer,
        .optimizer = optimizer,
        .differentiate = PF_FOR_ISA(pf_ppo_differentiate, isa),
        .scratch = pf_take(arena, optimizer->threads, sizeof(pf_ppo_scratch)),
        // A bundle of several tiles adds to a weight more than once, which a spare would reorder.
        .spares = buffer->sequences.length > PF_TILE ? 0 : PF_MOST_SPARES,
    };
    for (int index = 0; index < optimizer->num_slots; index++) {
        const int spares = optimizer->slots[index].tensor.parameters->spares;
        if (spares < ppo->spares) ppo->spares = spares;
    }
    for (int thread = 0; thread < optimizer->threads; thread++) {
        pf_ppo_scratch scratch = {.obs = pf_take(arena, spec->features, sizeof(pf_column))};
        scratch.actions = pf_take(arena, pf_action_columns(spec), sizeof(pf_column));
        if (spec->has_action_masks)
            scratch.legal = pf_take(arena, spec->parts.logits, sizeof(pf_flag_column));
        const double tiles = buffer->sequences.length / PF_TILE;
        scratch.states = pf_take(arena, tiles * buffer->policy->state_size, sizeof(float));
        if (arena->memory) memcpy(&ppo->scratch[thread], &scratch, sizeof scratch);
    }
}

typedef struct {
    const pf_ppo *ppo;
    const pf_ppo_settings *settings;
    pf_minibatch minibatch;
} Job;

enum { MOST_HELPED = 4 }; // shares that a thread looks at after its own; each look misses the cache

// A recurrent policy's bundle counts as a tile here.
static int tile_groups(const pf_ppo *ppo) {
    return ppo->buffer->policy->state_size ? 1 : PF_TILE / PF_GROUP;
}

static pf_minibatch from_tile(const pf_ppo *ppo, pf_minibatch share, int64_t tile) {
    const int64_t skipped = tile * tile_groups(ppo);
    return (pf_minibatch){share.groups + skipped, share.count - skipped};
}

// Takes the next tile from one end of a share of `tiles`. Returns how many had been taken from that
// end, or -1 if it may not.
static int64_t take_tile(const pf_ppo *ppo, int owner, int64_t tiles, int from_end) {
    _Atomic uint64_t *taken = &ppo->scratch[owner].taken;
    for (uint64_t seen = atomic_load_explicit(taken, memory_order_relaxed);;) {
        const int64_t first = seen >> 32, last = (uint32_t)seen;
        // A share that its thread has not begun is cheaper to run whole, as the pool will.
        if (first + last == tiles || (from_end && (first == 0 || last == ppo->spares))) return -1;
        if (atomic_compare_exchange_weak_explicit(taken, &seen, seen + (from_end ? 1 : 1ull << 32),
                                                  memory_order_relaxed, memory_order_relaxed))
            return from_end ? last : first;
    }
}

static void differentiate_share(void *context, int thread) {
    const Job *job = context;
    const pf_ppo *ppo = job->ppo;
    const int threads = ppo->optimizer->threads;
    pf_actor_critic_begin_backward(ppo->buffer->policy, thread);
    for (int turn = 0; turn < threads && turn <= MOST_HELPED; turn++) {
        const int owner = (thread + turn) % threads;
        pf_ppo_scratch *scratch = &ppo->scratch[owner];
        const pf_minibatch share = pf_minibatch_part(job->minibatch, owner, threads);
        const int64_t tiles = (share.count + tile_groups(ppo) - 1) / tile_groups(ppo);
        for (int64_t place; (place = take_tile(ppo, owner, tiles, turn > 0)) >= 0;) {
            if (turn == 0) {
                pf_add_ppo_losses(&scratch->losses,
                                  ppo->differentiate(ppo, thread, thread, job->settings,
                                                     from_tile(ppo, share, place)));
                continue;
            }
            const int spare = pf_spare(owner, (int)place, threads);
            pf_actor_critic_clear_gradient(ppo->buffer->policy, spare);
            scratch->spare_losses[place] = ppo->differentiate(
                ppo, thread, spare, job->settings, from_tile(ppo, share, tiles - 1 - place));
        }
    }
}

// After a minibatch: adds the losses of the tiles that others took, and tells the optimizer of
// them.
static void settle_shares(const pf_ppo *ppo) {
    for (int thread = 0; thread < ppo->optimizer->threads; thread++) {
        pf_ppo_scratch *scratch = &ppo->scratch[thread];
        const int spares =
            (int)(uint32_t)atomic_load_explicit(&scratch->taken, memory_order_relaxed);
        atomic_store_explicit(&scratch->taken, 0, memory_order_relaxed);
        ppo->optimizer->spares_used[thread] = spares;
        for (int spare = spares - 1; spare >= 0; spare--)
            pf_add_ppo_losses(&scratch->losses, scratch->spare_losses[spare]);
    }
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
        settle_shares(ppo);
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
        pf_add_ppo_losses(&total, *own);
        *own = (pf_ppo_losses){0};
    }
    return total;
}
