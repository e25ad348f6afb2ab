// PPO's update. Each thread has a fixed share of a minibatch, and runs forward, loss and backward
// on one tile of it at a time. Then it takes tiles from the ends of the others' shares. Their sums
// are kept apart and added in the order of the tiles, so no result depends on who took which.
#pragma once

#include <stdatomic.h>

#include "rl/rollout_buffer.h"

typedef struct {
    pf_optimizer_settings optimizer;
    float clip_coef, ent_coef, vf_coef;
    int64_t minibatch_size;
} pf_ppo_settings;

// Sums over samples.
typedef struct {
    double policy, value, entropy, kl, clipped, samples;
} pf_ppo_losses;

static inline void pf_add_ppo_losses(pf_ppo_losses *total, pf_ppo_losses more) {
    total->policy += more.policy;
    total->value += more.value;
    total->entropy += more.entropy;
    total->kl += more.kl;
    total->clipped += more.clipped;
    total->samples += more.samples;
}

// One thread's share of the minibatch, its losses, and its tile of samples.
typedef struct {
    _Alignas(PF_ALIGNMENT) _Atomic uint64_t taken; // tiles: from the start << 32, plus from the end
    _Alignas(PF_ALIGNMENT) pf_ppo_losses spare_losses[PF_MOST_SPARES];
    _Alignas(PF_ALIGNMENT) pf_ppo_losses losses;
    float *obs; // [PF_TILE][features]
    pf_column *actions;
    pf_flag_column *legal; // null if the env has no masks
    float *states;         // [tiles of a sequence][state_size]: where each tile leaves off
} pf_ppo_scratch;

typedef struct pf_ppo pf_ppo;

// Adds the loss's gradient over the first tile of `rest` to one of the policy's gradients, and
// returns that tile's losses. For a recurrent policy, it is the first bundle. It is in
// ppo_kernel.c.
typedef pf_ppo_losses pf_ppo_differentiate(const pf_ppo *ppo, int thread, int gradient,
                                           const pf_ppo_settings *settings, pf_minibatch rest);
pf_ppo_differentiate PF_EVERY_ISA(pf_ppo_differentiate);

struct pf_ppo {
    pf_rollout_buffer *buffer;
    pf_optimizer *optimizer;
    pf_ppo_differentiate *differentiate;
    pf_ppo_scratch *scratch; // [threads]
    int spares;              // that each of the optimizer's tensors has
};

// Trains the buffer's policy, on the optimizer's threads. The optimizer has that policy's tensors.
void pf_ppo_init(pf_ppo *ppo, pf_rollout_buffer *buffer, pf_optimizer *optimizer, int isa,
                 pf_arena *arena);
// One pass over a rollout whose advantages are set. Returns 0 at a gradient that is not finite.
int pf_ppo_train_epoch(pf_ppo *ppo, const pf_ppo_settings *settings, int epoch);
// The losses since the last call.
pf_ppo_losses pf_ppo_take_losses(pf_ppo *ppo);
