# csrc/nn and csrc/rl for Cython: declarations only, so there is no module to import.

from libc.stdint cimport int32_t, int64_t, uint8_t, uint32_t, uint64_t

from puffer.core._batch cimport pf_batch


cdef extern from "os/pool.h" nogil:
    ctypedef struct pf_pool
    pf_pool *pf_pool_create(int parts)
    void pf_pool_destroy(pf_pool *)


cdef extern from "nn/kernels.h" nogil:
    enum:
        PF_ALIGNMENT, PF_MAX_HIDDEN_LAYERS, PF_TILE

    ctypedef struct pf_arena:
        char *memory
        double used

    ctypedef struct pf_parameters:
        float *weights
        size_t size

    ctypedef struct pf_tensor:
        size_t size, pitch
        int rows, columns, is_transposed

    float *pf_weights(const pf_tensor *)

    ctypedef enum pf_activation:
        PF_RELU, PF_TANH

    ctypedef struct pf_layer:
        pf_tensor weight, bias

    ctypedef struct pf_mlp:
        int inputs, outputs, hidden_layers, state_size
        pf_layer *layers
        pf_layer gates
        pf_parameters parameters

    void pf_mlp_init(
        pf_mlp *, int inputs, const int *sizes, int layers, pf_activation, int has_core, int threads,
        pf_arena *
    )

    ctypedef struct pf_action_parts:
        int discrete, continuous, logits
        const int32_t *choices

    ctypedef struct pf_normalizer:
        int features, is_on
        float *mean
        float *scale
        float clip

    ctypedef struct pf_feature_sums:
        double *differences
        double *squares

    void pf_normalizer_set(pf_normalizer *, const float *mean, const float *scale, float clip)
    void pf_clear_feature_sums(const pf_normalizer *, pf_feature_sums)
    void pf_add_feature_sums(const pf_normalizer *, pf_feature_sums sums, pf_feature_sums totals)

    ctypedef struct pf_optimizer_settings:
        float learning_rate, beta1, beta2, epsilon, max_grad_norm

    ctypedef struct pf_slot:
        pf_tensor tensor
        int uses_muon
        size_t start

    ctypedef struct pf_optimizer:
        float *gradient
        float *moment1
        float *moment2
        int64_t steps

    void pf_optimizer_init(
        pf_optimizer *, pf_slot *, int num_slots, pf_pool *, int threads, int isa, pf_arena *
    )


cdef extern from "rl/collect.h" nogil:
    ctypedef enum pf_obs_type:
        PF_FLOATS, PF_BYTES, PF_DOUBLES, PF_FIELDS

    ctypedef struct pf_field:
        char kind
        int bytes
        int64_t offset, size
        const int64_t *starts
        const int64_t *counts
        const void *origins

    ctypedef struct pf_fields:
        const pf_field *each
        int64_t count, row_bytes

    ctypedef struct pf_spec:
        pf_obs_type obs_type
        pf_fields fields
        int features, has_action_masks, agents, regions, block_envs
        pf_action_parts parts
        const float *center
        const float *radius
        const float *low
        const float *high
        int64_t num_envs, first_row, all_rows

    int pf_action_columns(const pf_spec *)
    int pf_mask_columns(const pf_spec *)

    ctypedef struct pf_rows:
        const int64_t *ids
        int64_t first, count

    pf_rows pf_region_rows(const pf_spec *, int region)

    ctypedef struct pf_behaviour:
        pass

    ctypedef struct pf_buffer:
        int32_t *open_index

    ctypedef enum pf_error:
        PF_OK, PF_BAD_OBSERVATION, PF_BAD_REWARD, PF_FULL

    ctypedef struct pf_rollout_stats:
        int64_t steps, episodes
        double episode_returns, episode_lengths, env_seconds

    ctypedef struct pf_collector_region:
        pf_rollout_stats stats
        pf_error error
        int64_t error_row, step, rows_asked

    ctypedef struct pf_collector:
        pf_collector_region *regions

    ctypedef int pf_step_envs(void *, int64_t, int64_t) noexcept nogil

    void pf_collector_init(pf_collector *, const pf_spec *, const pf_batch *, int isa, pf_arena *)
    void pf_collector_begin(pf_collector *, pf_behaviour *, pf_buffer *)
    void pf_collector_act(pf_collector *, int region, pf_rows, void *actions)
    void pf_collector_record(pf_collector *, int region, pf_rows)
    void pf_collector_cut(pf_collector *, int region, pf_rows)
    void pf_collector_lose(pf_collector *, int region, pf_rows)
    int pf_collect(pf_collector *, pf_pool *, pf_step_envs *, void *envs, int steps)


cdef extern from "rl/tape.h" nogil:
    ctypedef struct pf_blank_tape:
        void *mark
        char *frames

    ctypedef struct pf_recorder:
        pf_buffer buffer
        pf_blank_tape *tapes
        uint64_t noise_key
        int is_restart

    double pf_tape_bytes(const pf_spec *, int extras, int64_t rows, int steps)
    void pf_recorder_init(pf_recorder *, const pf_spec *, const pf_batch *, int extras, pf_arena *)

    ctypedef struct pf_tape:
        const char *frames
        int64_t size, first_row, rows

    ctypedef struct pf_replayer:
        pf_behaviour behaviour
        pf_tape *tapes

    void pf_replayer_init(pf_replayer *, const pf_spec *, int extras, int num_tapes, pf_arena *)
    int pf_replay(pf_replayer *, pf_collector *, pf_pool *, int steps)


cdef extern from "rl/actor_critic.h" nogil:
    enum:
        PF_NUM_EXTRAS

    ctypedef struct pf_actor_critic:
        pf_behaviour behaviour
        pf_normalizer normalizer
        pf_tensor log_std
        int state_size
        float *states

    void pf_actor_critic_init(
        pf_actor_critic *, const pf_spec *, const pf_mlp *actor, const pf_mlp *critic, int threads,
        int isa, pf_arena *
    )
    void pf_actor_critic_outputs(const pf_actor_critic *, const float *, int64_t count, float *out)


cdef extern from "rl/rollout_buffer.h" nogil:
    enum:
        PF_NEXT_ENDED, PF_NEXT_OPEN

    ctypedef struct pf_samples:
        float *obs
        float *states
        float *actions
        uint8_t *legal
        float *log_prob
        float *value
        float *reward
        float *advantage
        float *target
        int32_t *next
        int32_t *row

    ctypedef struct pf_gae_sums:
        double samples, return_squares, advantages, advantage_squares, targets, target_squares

    ctypedef struct pf_buffer_region:
        int32_t start, end
        pf_feature_sums feature_sums

    ctypedef struct pf_rollout_buffer:
        pf_buffer buffer
        int64_t rollouts
        size_t capacity
        pf_samples samples
        float *discounted
        float advantage_mean, advantage_scale
        pf_buffer_region *regions

    void pf_rollout_buffer_init(
        pf_rollout_buffer *, const pf_actor_critic *, int horizon, int sequence_length,
        uint64_t seed, pf_arena *
    )
    uint64_t pf_rollout_key(const pf_rollout_buffer *, int64_t rollout)
    int32_t pf_rollout_buffer_reopen(pf_rollout_buffer *, int64_t row)


cdef extern from "rl/gae.h" nogil:
    pf_gae_sums pf_measure_returns(pf_rollout_buffer *, pf_pool *, float gamma)
    pf_gae_sums pf_estimate_advantages(
        pf_rollout_buffer *, pf_pool *, float gamma, float gae_lambda, float reward_scale
    )


cdef extern from "rl/ppo.h" nogil:
    ctypedef struct pf_ppo_settings:
        pf_optimizer_settings optimizer
        float clip_coef, ent_coef, vf_coef
        int64_t minibatch_size

    ctypedef struct pf_ppo_losses:
        double policy, value, entropy, kl, clipped, samples

    ctypedef struct pf_ppo:
        pass

    void pf_ppo_init(pf_ppo *, pf_rollout_buffer *, pf_optimizer *, int isa, pf_arena *)
    int pf_ppo_train_epoch(pf_ppo *, const pf_ppo_settings *, int epoch)
    pf_ppo_losses pf_ppo_take_losses(pf_ppo *)


cdef extern from "rl/replay_buffer.h" nogil:
    enum:
        PF_GOALS_CHOSEN, PF_GOALS_READY

    ctypedef struct pf_hindsight:
        int count
        size_t achieved, desired, bytes

    ctypedef struct pf_replay_layout:
        int64_t capacity
        int frames
        size_t frame_bytes
        const char *observations
        const char *final_observations
        pf_hindsight hindsight

    ctypedef struct pf_entries:
        char *frames
        uint8_t *kinds
        uint8_t *legal
        float *actions
        float *rewards
        uint32_t *next
        uint32_t *back
        uint8_t *goal_states
        uint32_t *goals
        float *goal_rewards

    ctypedef struct pf_replay_buffer:
        pf_buffer buffer
        pf_entries entries
        int64_t rollouts, steps, added
        int64_t *open

    ctypedef struct pf_transition:
        int64_t first, last, goal
        float reward, discount

    ctypedef struct pf_return_settings:
        int n_steps
        float gamma, reward_scale

    void pf_replay_buffer_init(
        pf_replay_buffer *, const pf_spec *, const pf_replay_layout *, uint64_t seed, pf_arena *
    )
    int pf_replay_draw(
        const pf_replay_buffer *, const pf_return_settings *, int64_t gradient_step, int64_t count,
        pf_transition *
    )
    void pf_replay_observation(const pf_replay_buffer *, int64_t entry, int64_t goal, char *out)
    size_t pf_entry_slot(const pf_replay_buffer *, int64_t entry)


cdef extern from "rl/given_actions.h" nogil:
    ctypedef struct pf_given_actions:
        pf_behaviour behaviour
        int columns
        float *actions

    void pf_given_actions_init(pf_given_actions *, const pf_spec *, pf_arena *)


cdef extern from "rl/off_policy.h" nogil:
    ctypedef enum pf_algorithm:
        PF_DQN, PF_TD3, PF_SAC

    ctypedef struct pf_off_policy_settings:
        pf_optimizer_settings optimizer
        pf_return_settings returns
        int64_t train_freq, gradient_steps, random_steps, learning_from
        int64_t policy_delay, target_interval
        float tau, first_epsilon, final_epsilon, epsilon_steps
        float action_noise, target_noise, target_noise_clip, target_entropy
        int tunes_temperature

    ctypedef struct pf_off_policy_losses:
        double q_loss, q_value, q_samples, actor_loss, entropy, actor_samples

    ctypedef struct pf_replay_tile:
        void *noise

    ctypedef struct pf_off_policy_networks:
        const pf_mlp *policy
        const pf_mlp *target_policy
        const pf_mlp *critics[2]
        const pf_mlp *target_critics[2]
        int num_critics

    ctypedef struct pf_off_policy:
        pf_behaviour behaviour
        pf_normalizer normalizer
        pf_feature_sums feature_sums
        pf_tensor log_temperature
        pf_off_policy_settings settings
        pf_optimizer *policy_optimizer
        pf_optimizer *critic_optimizer
        int has_diverged
        int64_t steps, gradient_steps, target_steps, rows_stepped
        double learn_seconds
        pf_replay_tile *tiles

    void pf_off_policy_init(
        pf_off_policy *, pf_algorithm, pf_replay_buffer *, const pf_off_policy_networks *,
        int64_t minibatch_size, int threads, int isa, pf_arena *
    )
    void pf_off_policy_learn(pf_off_policy *)
    pf_off_policy_losses pf_off_policy_take_losses(pf_off_policy *)
