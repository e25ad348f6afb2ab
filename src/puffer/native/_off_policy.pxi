# The part of _binding.pyx for the off-policy algorithms: their buffer, and their behaviours.

GOALS_CHOSEN, GOALS_READY = PF_GOALS_CHOSEN, PF_GOALS_READY
cdef dict OFF_POLICY = {"dqn": PF_DQN, "td3": PF_TD3, "sac": PF_SAC}


cdef class ReplayBuffer(Buffer):
    """It reads observations from `batch`, as they are before any encoding.

    `hindsight` is the count of other goals, the offsets of the achieved and the desired goal in an
    observation, and their bytes.
    """

    cdef pf_replay_buffer c
    cdef pf_replay_layout layout
    cdef uint64_t seed
    cdef object observations, final_observations

    def __init__(
        self, Runtime runtime not None, RolloutSpec spec not None, batch, int64_t capacity,
        int frames, hindsight, uint64_t seed,
    ):
        cdef pf_hindsight *goals = &self.layout.hindsight
        self.observations, self.final_observations = batch.observations, batch.final_observations
        row_bytes = batch.observations.nbytes // len(batch.observations)
        goals.count, goals.achieved, goals.desired, goals.bytes = hindsight
        if spec.c.regions != 1 or len(batch.observations) != spec.rows or row_bytes % frames:
            raise ValueError("the spec must have one region, and the batch its rows of whole frames")
        if not 0 < capacity < 2**31 or max(hindsight[1:3]) + hindsight[3] > row_bytes // frames:
            raise ValueError("the capacity or the goals are out of range")
        self.table, self.spec, self.seed = &self.c.buffer, spec, seed
        self.layout.capacity, self.layout.frames = capacity, frames
        self.layout.frame_bytes = row_bytes // frames
        self.layout.observations = <char *>address(self.observations)
        self.layout.final_observations = <char *>address(self.final_observations)
        self.place(runtime)

    cdef void init(self, pf_arena *arena) noexcept:
        pf_replay_buffer_init(&self.c, &self.spec.c, &self.layout, self.seed, arena)

    @property
    def nbytes(self):
        return self.memory.nbytes

    @property
    def counters(self):
        """The rollouts begun, the transitions opened and the entries added."""
        return self.c.rollouts, self.c.steps, self.c.added

    @counters.setter
    def counters(self, values):
        self.c.rollouts, self.c.steps, self.c.added = values

    def entries(self):
        """The ring's arrays, each with slots along its first axis."""
        cdef pf_entries *e = &self.c.entries
        room, goals = self.layout.capacity, self.layout.hindsight.count
        arrays = {
            "frames": self.view(e.frames, np.uint8, (room, self.layout.frame_bytes)),
            "kinds": self.view(e.kinds, np.uint8, room),
            "legal": self.view(e.legal, np.uint8, (room, pf_mask_columns(&self.spec.c))),
            "actions": self.view(e.actions, np.float32, (room, pf_action_columns(&self.spec.c))),
            "rewards": self.view(e.rewards, np.float32, room),
            "next": self.view(e.next, np.uint32, room),
        }
        if e.back:
            arrays["back"] = self.view(e.back, np.uint32, room)
        if goals:
            arrays["goal_states"] = self.view(e.goal_states, np.uint8, room)
            arrays["goals"] = self.view(e.goals, np.uint32, (room, goals))
            arrays["goal_rewards"] = self.view(e.goal_rewards, np.float32, (room, goals))
        return arrays

    def open_entries(self):
        """Two views: each row's open entry, and -1 for a row that has none or else 0."""
        rows = self.spec.rows
        return self.view(self.c.open, np.int64, rows), self.view(self.table.open_index, np.int32, rows)

    def sample(self, int64_t gradient_step, int64_t count, int n_steps, float gamma, float scale):
        """That step's minibatch, as the native learner draws it; None if there is none."""
        cdef pf_return_settings settings = pf_return_settings(n_steps, gamma, scale)
        cdef cnp.ndarray memory = np.empty(count * sizeof(pf_transition), np.uint8)
        cdef pf_transition *drawn = <pf_transition *>address(memory)
        if not pf_replay_draw(&self.c, &settings, gradient_step, count, drawn):
            return None
        both = np.empty((2, count, *self.observations.shape[1:]), self.observations.dtype)
        slots, numbers = np.empty((2, count), np.int64), np.empty((2, count), np.float32)
        cdef int64_t[:, ::1] slot = slots
        cdef float[:, ::1] number = numbers
        cdef char *out = <char *>address(both)
        cdef size_t size = self.layout.frames * self.layout.frame_bytes
        cdef int64_t i
        for i in range(count):
            pf_replay_observation(&self.c, drawn[i].first, drawn[i].goal, out + i * size)
            pf_replay_observation(&self.c, drawn[i].last, drawn[i].goal, out + (count + i) * size)
            slot[0, i] = pf_entry_slot(&self.c, drawn[i].first)
            slot[1, i] = pf_entry_slot(&self.c, drawn[i].last)
            number[0, i], number[1, i] = drawn[i].reward, drawn[i].discount
        entries = self.entries()
        return {
            "obs": both[0],
            "actions": entries["actions"][slots[0]],
            "rewards": numbers[0],
            "discounts": numbers[1],
            "next_obs": both[1],
            "next_legal": entries["legal"][slots[1]] != 0,
        }


cdef class GivenActions(Behaviour):
    """It acts as `actions` says, which has a row for each of the batch's, before scaling."""

    cdef pf_given_actions c

    def __cinit__(self, RolloutSpec spec not None):
        if spec.c.regions != 1:
            raise ValueError("the spec must have one region")
        self.table, self.spec = &self.c.behaviour, spec
        self.place(spec.runtime)

    cdef void init(self, pf_arena *arena) noexcept:
        pf_given_actions_init(&self.c, &self.spec.c, arena)

    @property
    def actions(self):
        return self.view(self.c.actions, np.float32, (self.spec.rows, self.c.columns))


cdef class OffPolicyAgent(Behaviour):
    """It explores and learns. `algorithm` is "dqn", "td3" or "sac".

    `networks` are the policy and then the critics, and `targets` are theirs; SAC's policy has None.
    The buffer's spec must have the env's fields.
    """

    cdef pf_off_policy c
    cdef pf_off_policy_networks networks
    cdef pf_algorithm algorithm
    cdef ReplayBuffer replay
    cdef int64_t minibatch_size
    cdef list kept
    cdef tuple optimizers

    def __cinit__(
        self, str algorithm, ReplayBuffer replay not None, networks, targets, int64_t minibatch_size
    ):
        self.table, self.spec, self.replay = &self.c.behaviour, replay.spec, replay
        self.algorithm, self.minibatch_size = OFF_POLICY[algorithm], minibatch_size
        self.kept = [*networks, *targets]
        self.runtime = (<Mlp?>networks[0]).runtime
        features, continuous = self.spec.c.features, self.spec.c.parts.continuous
        critics = {"dqn": [0], "td3": [1, 2], "sac": [2]}[algorithm]
        outputs = {"dqn": self.spec.c.parts.logits, "td3": continuous, "sac": 2 * continuous}
        if len(networks) - 1 not in critics or self.runtime is self.spec.runtime:
            raise ValueError("the agent needs its algorithm's critics, and a runtime of its own")
        if not self.spec.c.fields.count:
            raise ValueError("the spec must have the env's fields")
        self.networks.policy = self.checked(networks[0], features, outputs[algorithm])
        if algorithm != "sac":
            self.networks.target_policy = self.like(targets[0], networks[0])
        self.networks.num_critics = len(networks) - 1
        for k in range(self.networks.num_critics):
            self.networks.critics[k] = self.checked(networks[1 + k], features + continuous, 1)
            self.networks.target_critics[k] = self.like(targets[1 + k], networks[1 + k])
        self.place(self.runtime)

    cdef void init(self, pf_arena *arena) noexcept:
        pf_off_policy_init(
            &self.c, self.algorithm, &self.replay.c, &self.networks, self.minibatch_size,
            self.runtime.threads, self.runtime.isa, arena,
        )

    cdef pf_mlp *checked(self, Mlp mlp, int inputs, int outputs) except NULL:
        wanted = self.runtime, inputs, outputs, False
        if mlp is None or (mlp.runtime, mlp.inputs, mlp.c.outputs, mlp.has_core) != wanted:
            raise ValueError("the MLPs must have one runtime, and the spec's inputs and outputs")
        return &mlp.c

    cdef pf_mlp *like(self, Mlp target, Mlp online) except NULL:
        if target is None or list(target.sizes) != list(online.sizes):
            raise ValueError("a target network must have its network's layers")
        return self.checked(target, online.inputs, online.c.outputs)

    def log_temperature(self):
        return tensor_of(self, self.c.log_temperature)

    def prepare(self, dict settings, Optimizer policy not None, Optimizer critics):
        """It must come before each rollout. `settings` has the keys of pf_off_policy_settings."""
        if self.networks.num_critics and critics is None:
            raise ValueError("the critics need an optimizer")
        self.optimizers = policy, critics
        self.c.settings, self.c.policy_optimizer = settings, &policy.c
        self.c.critic_optimizer = &critics.c if critics is not None else NULL
        self.c.steps, self.c.rows_stepped = self.replay.c.steps, 0

    @property
    def counters(self):
        """The gradient steps taken, and the buffer's steps when DQN's target last moved."""
        return self.c.gradient_steps, self.c.target_steps

    @counters.setter
    def counters(self, values):
        self.c.gradient_steps, self.c.target_steps = values

    def set_normalizer(self, const float[::1] mean, const float[::1] scale, float clip):
        set_normalizer(&self.c.normalizer, mean, scale, clip)

    def take_observation_sums(self):
        """Since the last call: the sums of differences from the mean, and of their squares."""
        result = np.zeros((2, self.spec.c.features))
        cdef double[:, ::1] sums = result
        cdef pf_feature_sums totals = pf_feature_sums(&sums[0, 0], &sums[1, 0])
        pf_add_feature_sums(&self.c.normalizer, self.c.feature_sums, totals)
        pf_clear_feature_sums(&self.c.normalizer, self.c.feature_sums)
        return result

    def learn(self):
        """One round of gradient steps, outside a rollout."""
        if not self.c.policy_optimizer:
            raise RuntimeError("the agent is not prepared")
        with nogil:
            pf_off_policy_learn(&self.c)

    def take_report(self):
        """Since the last call: the sums of the losses, and the seconds spent learning."""
        seconds, self.c.learn_seconds = self.c.learn_seconds, 0
        return pf_off_policy_take_losses(&self.c), seconds

    @property
    def has_diverged(self):
        return bool(self.c.has_diverged)

    def latest_noise(self):
        """Of the last gradient step: [2][samples][continuous], for next and present actions."""
        columns = self.spec.c.parts.continuous
        tiles = [
            self.view(self.c.tiles[i].noise, np.float32, (2, columns, PF_TILE))
            for i in range(-(-self.minibatch_size // PF_TILE))
        ]
        return np.concatenate(tiles, 2)[..., : self.minibatch_size].transpose(0, 2, 1)
