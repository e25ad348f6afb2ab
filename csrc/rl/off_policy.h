// What DQN, TD3 and SAC share: a behaviour that explores, and takes gradient steps between the
// envs' steps. Each thread has fixed tiles of a minibatch, so no result depends on timing.
#pragma once

#include "nn/kernels.h"
#include "rl/replay_buffer.h"

typedef enum { PF_DQN, PF_TD3, PF_SAC } pf_algorithm;
enum { PF_MOST_CRITICS = 2 };

// The caller may change these between two rollouts.
typedef struct {
    pf_optimizer_settings optimizer;
    pf_return_settings returns;
    int64_t train_freq, gradient_steps;
    int64_t random_steps;    // until the buffer's `steps` reach this, actions are uniform
    int64_t learning_from;   // and until they reach this, nothing is learned
    int64_t policy_delay;    // gradient steps for each of the policy's
    int64_t target_interval; // for DQN, in the envs' steps; else in gradient steps
    float tau;
    float first_epsilon, final_epsilon, epsilon_steps;   // DQN
    float action_noise, target_noise, target_noise_clip; // TD3
    float target_entropy;                                // SAC
    int tunes_temperature;
} pf_off_policy_settings;

// Sums over samples.
typedef struct {
    double q_loss, q_value, q_samples, actor_loss, entropy, actor_samples;
} pf_off_policy_losses;

// Up to PF_TILE of a minibatch's transitions. Networks see `padded` of them.
typedef struct {
    int count, padded;
    float *obs, *next_obs; // [PF_TILE][features], normalised
    pf_column *actions;
    pf_flag_column *next_legal; // [logits], or null if the env has no masks
    float *rewards, *discounts;
    pf_column *noise; // [2][continuous], standard Gaussian: for the next actions, and the present
} pf_replay_tile;

typedef struct {
    _Alignas(PF_ALIGNMENT) pf_off_policy_losses losses;
    char *observation;
    float *features;                   // [PF_TILE][features]
    float *critic_inputs;              // [PF_TILE][features + continuous]
    pf_column *actions, *grad_actions; // [columns]
    pf_column *grad_part;              // likewise: one critic's part of that gradient
} pf_off_policy_scratch;

// The policy is the actor, or DQN's Q-network. Those that an algorithm lacks are null.
typedef struct {
    const pf_mlp *policy, *target_policy;
    const pf_mlp *critics[PF_MOST_CRITICS], *target_critics[PF_MOST_CRITICS];
    int num_critics;
} pf_off_policy_networks;

typedef struct pf_off_policy pf_off_policy;

// Adds the gradient of a loss over a tile to the thread's own.
typedef void pf_tile_pass(const pf_off_policy *agent, int thread, const pf_replay_tile *tile);

// An algorithm's arithmetic, compiled once for each instruction set.
typedef struct {
    // Fills `actions` from the policy's outputs. If those are null, it draws uniformly.
    void (*explore)(const pf_off_policy *agent, const pf_column *outputs, const pf_tile *tile,
                    const pf_noise *noise, pf_column *actions);
    void (*draw_noise)(uint64_t key, uint32_t first, int columns, pf_column *noise);
    pf_tile_pass *critic_pass, *policy_pass;
} pf_off_policy_kernels;

extern const pf_off_policy_kernels PF_EVERY_ISA(pf_dqn), PF_EVERY_ISA(pf_td3), PF_EVERY_ISA(pf_sac);

struct pf_off_policy {
    pf_behaviour behaviour;
    pf_algorithm algorithm;
    const pf_off_policy_kernels *own;
    const pf_kernels *kernels;
    pf_replay_buffer *replay;
    pf_off_policy_networks networks;
    int threads;
    int64_t minibatch_size;
    pf_normalizer normalizer;
    pf_feature_sums feature_sums; // of the observations acted on, until the caller clears them
    pf_parameters parameters;     // of SAC's temperature, which the policy's optimizer steps
    pf_tensor log_temperature;

    // The caller sets these after `init`.
    pf_off_policy_settings settings;
    pf_optimizer *policy_optimizer, *critic_optimizer;

    int64_t steps;          // the buffer's, when the envs last stepped
    int64_t gradient_steps; // taken in the run
    int64_t target_steps;   // for DQN: `steps` when its target last moved
    int64_t rows_stepped;   // since the last gradient steps
    int has_diverged;       // a gradient was not finite; nothing is learned after that
    double learn_seconds;
    pf_transition *minibatch;
    pf_replay_tile *tiles;
    pf_off_policy_scratch *scratch; // [threads]
};

// The networks must be for `threads` threads, and outlive `agent`, which must not move. Its
// optimizers' pool must not be the collector's.
void pf_off_policy_init(pf_off_policy *agent, pf_algorithm algorithm, pf_replay_buffer *replay,
                        const pf_off_policy_networks *networks, int64_t minibatch_size, int threads,
                        int isa, pf_arena *arena);
// One round of gradient steps, if learning has started.
void pf_off_policy_learn(pf_off_policy *agent);
// The losses since the last call.
pf_off_policy_losses pf_off_policy_take_losses(pf_off_policy *agent);
