// A behaviour that samples from an MLP's distribution, and says what each observation is worth.
#pragma once

#include "nn/kernels.h"
#include "rl/collect.h"

enum { PF_LOG_PROB, PF_VALUE, PF_NUM_EXTRAS }; // the columns of its decisions' extras

typedef struct {
    float *inputs; // [PF_TILE][features]
    pf_column *probs, *actions, *extras;
    float *states; // [PF_TILE][state_size]: those that its latest decision started from
} pf_actor_critic_scratch;

typedef struct {
    pf_behaviour behaviour;
    pf_spec spec;
    const pf_kernels *kernels;
    const pf_mlp *actor;  // its first outputs are the logits and the means
    const pf_mlp *critic; // its last output is the value; it may be the actor
    pf_normalizer normalizer;
    pf_parameters parameters; // of log_std
    pf_tensor log_std;
    int state_size;                   // the actor's, and then that of any other critic
    float *states;                    // [rows][state_size]: each agent's memory
    pf_actor_critic_scratch *scratch; // [threads]
} pf_actor_critic;

// The MLPs must be for as many threads, and outlive `policy`, which must not move.
void pf_actor_critic_init(pf_actor_critic *policy, const pf_spec *spec, const pf_mlp *actor,
                          const pf_mlp *critic, int threads, int isa, pf_arena *arena);

// With cores, each sample of a tile needs a state to start from. Null continues the sample before.
void pf_actor_critic_start_from(const pf_actor_critic *policy, int thread, int sample,
                                const float *state);
// Copies out a sample's state after the thread's latest `forward`.
void pf_actor_critic_state_after(const pf_actor_critic *policy, int thread, int sample, float *out);
// It comes before `backward` on a tile in which every sequence ends.
void pf_actor_critic_clear_carry(const pf_actor_critic *policy, int thread);

// The networks' outputs for a tile, in one thread's memory.
typedef struct {
    pf_distribution distribution;
    float *values;
} pf_prediction;

// `inputs` are normalised observations. `legal` may be null.
pf_prediction pf_actor_critic_forward(const pf_actor_critic *policy, int thread,
                                      const float *inputs, const pf_flag_column *legal, int count);
// The values of a tile's observations, in its region's memory.
const float *pf_actor_critic_values(const pf_actor_critic *policy, const pf_tile *tile);

// Fills out[count][logits + continuous] with the logits and means for raw obs[count][features], on
// thread 0. A row's result does not depend on the others. The MLPs must have no core.
void pf_actor_critic_outputs(const pf_actor_critic *policy, const float *obs, int64_t count,
                             float *out);

// As an MLP's functions of these names, for both networks and log_std.
void pf_actor_critic_begin_backward(const pf_actor_critic *policy, int thread);
void pf_actor_critic_clear_gradient(const pf_actor_critic *policy, int gradient);
void pf_actor_critic_backward(const pf_actor_critic *policy, int thread, int gradient,
                              const float *inputs, int count);
