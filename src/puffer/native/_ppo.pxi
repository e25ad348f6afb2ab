# The part of _binding.pyx for PPO: its behaviour, its buffer and its update.

ENDED, OPEN = PF_NEXT_ENDED, PF_NEXT_OPEN
cdef int64_t MOST_SAMPLES = 2**30  # a sample's index is an int32


cdef class ActorCritic(Behaviour):
    """The actor's first outputs are logits and means, and the critic's last is the value."""

    cdef pf_actor_critic c
    cdef Mlp actor, critic

    def __cinit__(self, RolloutSpec spec not None, Mlp actor not None, Mlp critic not None):
        cdef Mlp mlp
        outputs = spec.c.parts.logits + spec.c.parts.continuous + (critic is actor)
        for mlp, wanted in ((actor, outputs), (critic, outputs if critic is actor else 1)):
            if (mlp.runtime, mlp.inputs, mlp.c.outputs) != (spec.runtime, spec.c.features, wanted):
                raise ValueError("the MLPs must have the spec's runtime, inputs and outputs")
        if actor.has_core != critic.has_core:
            raise ValueError("both MLPs must have a core, or neither")
        self.table, self.spec, self.actor, self.critic = &self.c.behaviour, spec, actor, critic
        self.extras = PF_NUM_EXTRAS
        self.place(spec.runtime)

    cdef void init(self, pf_arena *arena) noexcept:
        pf_actor_critic_init(
            &self.c, &self.spec.c, &self.actor.c, &self.critic.c, self.runtime.threads,
            self.runtime.isa, arena,
        )

    def log_std(self):
        return tensor_of(self, self.c.log_std)

    @property
    def states(self):
        """Each row's memory."""
        return self.view(self.c.states, np.float32, (self.spec.rows, self.c.state_size))

    def set_normalizer(self, const float[::1] mean, const float[::1] scale, float clip):
        set_normalizer(&self.c.normalizer, mean, scale, clip)

    def clear_normalizer(self):
        self.c.normalizer.is_on = False

    def outputs(self, const float[:, ::1] features):
        """The logits and means for some rows. Each row's are the same in any company."""
        if features.shape[1] != self.spec.c.features or self.c.state_size:
            raise ValueError("each row must have the spec's features, and need no state")
        width = self.spec.c.parts.logits + self.spec.c.parts.continuous
        out = np.empty((features.shape[0], width), np.float32)
        if len(out):
            pf_actor_critic_outputs(&self.c, &features[0, 0], len(out), <float *>address(out))
        return out

    def dump(self):
        clip = np.float32(self.c.normalizer.clip if self.c.normalizer.is_on else 0)
        return b"".join([*self.weights(), *self.coefficients(), clip.tobytes()])

    def load(self, data):
        weights, values = self.weights(), np.frombuffer(data, np.float32)
        sizes = [len(array) for array in (*weights, *self.coefficients())]
        if len(values) != sum(sizes) + 1:
            raise ValueError("these are the weights of another network")
        first = 0
        for array in weights:
            array[:] = values[first : first + len(array)]
            first += len(array)
        self.set_normalizer(*values[first:-1].reshape(2, -1), values[-1])
        self.c.normalizer.is_on = values[-1] > 0

    cdef list weights(self):
        cdef Mlp mlp
        arrays = [self.view(pf_weights(&self.c.log_std), np.float32, self.c.log_std.size)]
        for mlp in [self.actor] if self.critic is self.actor else [self.actor, self.critic]:
            arrays.append(mlp.view(mlp.c.parameters.weights, np.float32, mlp.c.parameters.size))
        return arrays

    cdef list coefficients(self):
        cdef pf_normalizer *normalizer = &self.c.normalizer
        return [
            self.view(normalizer.mean, np.float32, normalizer.features),
            self.view(normalizer.scale, np.float32, normalizer.features),
        ]


cdef class RolloutBuffer(Buffer):
    """One rollout of `policy`. The seed keys its action noise and its minibatches."""

    cdef pf_rollout_buffer c
    cdef ActorCritic policy
    cdef int horizon, sequence_length
    cdef uint64_t seed

    def __cinit__(self, ActorCritic policy not None, int horizon, uint64_t seed, sequence_length=1):
        self.sequence_length = max(min(sequence_length, MOST_SAMPLES), 1)
        self.table, self.spec = &self.c.buffer, policy.spec
        self.policy, self.horizon, self.seed = policy, horizon, seed
        self.place(policy.runtime)
        if self.spec.rows * (horizon + 2) > MOST_SAMPLES:
            raise InvalidValue(
                f"a rollout of {self.spec.rows:,} rows by {horizon:,} steps is too long: "
                f"at most {MOST_SAMPLES:,} samples fit"
            )

    cdef void init(self, pf_arena *arena) noexcept:
        pf_rollout_buffer_init(
            &self.c, &self.policy.c, self.horizon, self.sequence_length, self.seed, arena
        )

    def samples(self):
        """The rollout's arrays, each with samples along its first axis."""
        cdef pf_samples *s = &self.c.samples
        cdef pf_spec *spec = &self.spec.c
        room = self.c.capacity
        return {
            "obs": self.view(s.obs, np.float32, (room, spec.features)),
            "state": self.view(s.states, np.float32, (room, self.policy.c.state_size)),
            "actions": self.view(s.actions, np.float32, (pf_action_columns(spec), room)).T,
            "legal": self.view(s.legal, np.uint8, (pf_mask_columns(spec), room)).T,
            "log_prob": self.view(s.log_prob, np.float32, room),
            "value": self.view(s.value, np.float32, room),
            "reward": self.view(s.reward, np.float32, room),
            "advantage": self.view(s.advantage, np.float32, room),
            "target": self.view(s.target, np.float32, room),
            "next": self.view(s.next, np.int32, room),
            "row": self.view(s.row, np.int32, room),
        }

    def in_use(self):
        """The indices of the rollout's samples."""
        cdef pf_buffer_region *r = self.c.regions
        return np.concatenate([np.arange(r[i].start, r[i].end) for i in range(self.spec.c.regions)])

    @property
    def discounted(self):
        return self.view(self.c.discounted, np.float32, self.spec.rows)

    @property
    def rollouts(self):
        """How many have begun."""
        return self.c.rollouts

    @rollouts.setter
    def rollouts(self, value):
        self.c.rollouts = value

    def next_noise_key(self):
        return pf_rollout_key(&self.c, self.c.rollouts + 1)

    def reopen(self, ids):
        """Give each row a new open sample, before the first rollout; return their indices."""
        if self.c.rollouts or len(np.unique(ids)) != len(ids) or len(self.in_use()):
            raise InvalidValue("open samples can be restored only once, and one to a row")
        self.spec.checked(ids)
        return np.array([pf_rollout_buffer_reopen(&self.c, row) for row in ids], np.int64)

    def observation_sums(self):
        """Over the rollout: the sums of differences from the mean, and of their squares."""
        result = np.zeros((2, self.spec.c.features))
        cdef double[:, ::1] sums = result
        for i in range(self.spec.c.regions):
            pf_add_feature_sums(
                &self.policy.c.normalizer, self.c.regions[i].feature_sums,
                pf_feature_sums(&sums[0, 0], &sums[1, 0]),
            )
        return result

    def measure_returns(self, float gamma):
        """(closed samples, the sum of their running discounted returns' squares)."""
        cdef pf_gae_sums sums
        with nogil:
            sums = pf_measure_returns(&self.c, self.runtime.pool, gamma)
        return sums.samples, sums.return_squares

    def estimate_advantages(self, float gamma, float gae_lambda, float reward_scale,
                            bint standardise=True):
        """Return the variances of the advantages and of the value targets."""
        cdef pf_gae_sums sums
        with nogil:
            sums = pf_estimate_advantages(
                &self.c, self.runtime.pool, gamma, gae_lambda, reward_scale
            )
        if not standardise:
            self.c.advantage_mean, self.c.advantage_scale = 0, 1
        cdef double n = max(sums.samples, 1)
        cdef double advantage = sums.advantages / n, target = sums.targets / n
        return (
            sums.advantage_squares / n - advantage * advantage,
            sums.target_squares / n - target * target,
        )


cdef class PpoUpdate(Placed):
    """Trains the buffer's policy, with an optimizer that has that policy's tensors."""

    cdef pf_ppo c
    cdef RolloutBuffer buffer
    cdef Optimizer optimizer

    def __cinit__(self, RolloutBuffer buffer not None, Optimizer optimizer not None):
        if buffer.runtime is not optimizer.runtime:
            raise ValueError("the buffer must have the optimizer's runtime")
        self.buffer, self.optimizer = buffer, optimizer
        self.place(buffer.runtime)

    cdef void init(self, pf_arena *arena) noexcept:
        pf_ppo_init(&self.c, &self.buffer.c, &self.optimizer.c, self.runtime.isa, arena)

    def train_epoch(
        self, int epoch, *, float learning_rate, float beta1, float beta2, float epsilon,
        float max_grad_norm, float clip_coef, float ent_coef, float vf_coef, int64_t minibatch_size,
    ):
        """Return whether the gradients stayed finite. A rollout's epochs count from 0."""
        cdef pf_ppo_settings settings = pf_ppo_settings(
            pf_optimizer_settings(learning_rate, beta1, beta2, epsilon, max_grad_norm),
            clip_coef, ent_coef, vf_coef, minibatch_size,
        )
        cdef bint finite
        with nogil:
            finite = pf_ppo_train_epoch(&self.c, &settings, epoch)
        return finite

    def take_losses(self):
        """The means since the last call: policy loss, value loss, entropy, KL, clip fraction."""
        cdef pf_ppo_losses sums = pf_ppo_take_losses(&self.c)
        cdef double n = max(sums.samples, 1)
        return sums.policy / n, sums.value / n, sums.entropy / n, sums.kl / n, sums.clipped / n
