"""Binds the C learner. Its arrays appear as NumPy views, which keep the learner alive."""

import numpy as np

from puffer.machine import choose_isa, require_memory

cimport numpy as cnp
from libc.stdint cimport int32_t, int64_t, uint8_t, uint64_t

from puffer._batch cimport address, pf_batch, pf_best_isa, point_at
from puffer.ocean._driver cimport Driver, pf_env, pf_world

cnp.import_array()

cdef extern from "learn/learner.h" nogil:
    enum:
        PF_MAX_LAYERS, PF_CUT, PF_ENDED, PF_OPEN, PF_DROPPED
        PF_OK, PF_BAD_OBSERVATION, PF_BAD_REWARD, PF_FULL

    ctypedef struct pf_config:
        int features, obs_is_bytes, hidden, layers, use_tanh, separate_value, use_muon
        int discrete, continuous, has_action_masks, agents, block_envs, horizon, threads, regions
        const int32_t *choices
        const float *center
        const float *radius
        const float *low
        const float *high
        int64_t num_envs
        uint64_t seed

    ctypedef struct pf_hyper:
        float learning_rate, beta1, beta2, epsilon, max_grad_norm, clip_coef, ent_coef, vf_coef
        int64_t minibatch_size

    ctypedef struct pf_tower:
        size_t *layer
        size_t head, head_bias
        int first_output, outputs

    ctypedef struct pf_samples:
        float *obs
        float *actions
        uint8_t *legal
        float *log_prob
        float *value
        float *reward
        float *advantage
        float *target
        int32_t *next
        int32_t *row

    ctypedef struct pf_losses:
        double policy, value, entropy, kl, clipped, samples

    ctypedef struct pf_scratch:
        pf_losses losses

    ctypedef struct pf_region:
        int32_t start, end
        double *obs_sum
        double *obs_squares
        int64_t steps, episodes, error_row
        double episode_returns, episode_lengths, env_seconds
        double samples, return_squares, advantages, advantage_squares, targets, target_squares
        int error

    ctypedef struct pf_learner:
        int width, pitch, logits, towers, repeats, normalizes
        pf_tower *tower
        size_t log_std, num_weights
        float *weights
        float *gradient
        float *moment1
        float *moment2
        float *obs_mean
        float *obs_scale
        float *discounted
        float obs_clip
        int64_t adam_steps, rollouts
        int32_t capacity
        int32_t *open
        pf_samples samples
        pf_region *regions
        pf_scratch *scratch

    ctypedef struct pf_rows:
        const int64_t *ids
        int64_t first, count

    double pf_bytes_needed(const pf_config *)
    pf_learner *pf_create(const pf_config *, int isa)
    void pf_destroy(pf_learner *)
    void pf_begin_rollout(pf_learner *)
    void pf_act(pf_learner *, int region, const pf_batch *, pf_rows, void *actions)
    void pf_record(pf_learner *, int region, const pf_batch *, pf_rows)
    void pf_bootstrap(pf_learner *, int region, const pf_batch *, pf_rows)
    void pf_play_rollout(pf_learner *, const pf_env *, const pf_world *)
    int32_t pf_reopen(pf_learner *, int64_t row)
    void pf_measure_returns(pf_learner *, float gamma)
    void pf_estimate_advantages(pf_learner *, float gamma, float lam, float reward_scale)
    int pf_train_epoch(pf_learner *, const pf_hyper *, int epoch)

CUT, ENDED, OPEN, DROPPED = PF_CUT, PF_ENDED, PF_OPEN, PF_DROPPED
cdef int64_t MOST_SAMPLES = 2**30  # a sample's index is an int32


cdef class Core:
    """A learner that reads `batch`. Given the `driver` of an Ocean env, it can also step it."""

    cdef pf_learner *learner
    cdef pf_config config
    cdef pf_batch batch
    cdef Driver driver
    cdef object owners

    def __cinit__(self, batch, Driver driver, spaces, policy, train, int threads):
        cdef int horizon = train.horizon
        cdef pf_config *c = &self.config
        choices = np.array(spaces.choices, np.int32)
        center, radius, low, high = scaling = [
            np.ascontiguousarray(array, np.float32) for array in spaces.action_scaling
        ]
        self.owners = (batch, choices, scaling)
        self.driver = driver
        point_at(&self.batch, batch)
        c.features = spaces.features
        c.obs_is_bytes = batch.observations.dtype == np.uint8
        c.hidden, c.layers = policy.hidden_size, policy.num_layers
        c.use_tanh, c.separate_value = policy.activation == "tanh", policy.separate_value
        c.use_muon = train.optimizer == "muon" and c.hidden > 1  # a single unit is no matrix
        c.discrete, c.continuous = len(choices), len(low)
        c.has_action_masks = spaces.has_action_masks
        c.choices = <int32_t *>address(choices)
        c.center, c.radius = <float *>address(center), <float *>address(radius)
        c.low, c.high = <float *>address(low), <float *>address(high)
        c.num_envs = len(batch.env_resets)
        c.agents = len(batch.rewards) // c.num_envs
        c.block_envs = 1 if driver is None else driver.job.block_envs
        c.horizon, c.threads, c.seed = horizon, threads, train.seed
        c.regions = 1 if driver is None else min(threads, -(-c.num_envs // c.block_envs))
        if not 1 <= c.layers <= PF_MAX_LAYERS:
            raise ValueError(f"num_layers must be from 1 to {PF_MAX_LAYERS}, not {c.layers}")

        what = f"a rollout of {len(batch.rewards):,} rows by {horizon:,} steps"
        require_memory(int(pf_bytes_needed(c)), f"{what}, with this policy,")
        if len(batch.rewards) * (horizon + 2) > MOST_SAMPLES:
            raise ValueError(f"{what} is too long: at most {MOST_SAMPLES:,} samples fit")
        self.learner = pf_create(c, choose_isa(pf_best_isa()))
        if self.learner == NULL:
            raise MemoryError(f"no memory for {what}")

    def __dealloc__(self):
        pf_destroy(self.learner)

    cdef object view(self, void *data, int dtype, shape):
        cdef cnp.npy_intp size = np.prod(shape)
        array = cnp.PyArray_SimpleNewFromData(1, &size, dtype, data)
        cnp.set_array_base(array, self)
        return array.reshape(shape)

    def flat(self):
        """The arrays that have the weights' layout."""
        cdef pf_learner *own = self.learner
        return {
            "weights": self.view(own.weights, cnp.NPY_FLOAT32, own.num_weights),
            "gradient": self.view(own.gradient, cnp.NPY_FLOAT32, own.num_weights),
            "moment1": self.view(own.moment1, cnp.NPY_FLOAT32, own.num_weights),
            "moment2": self.view(own.moment2, cnp.NPY_FLOAT32, own.num_weights),
        }

    def layout(self):
        """The padded width, the pitch, each tower's (layers, head, bias) offsets, and log_std's."""
        cdef pf_tower *towers = self.learner.tower
        offsets = [
            ([towers[i].layer[j] for j in range(self.config.layers)], towers[i].head,
             towers[i].head_bias)
            for i in range(self.learner.towers)
        ]
        return self.learner.width, self.learner.pitch, offsets, self.learner.log_std

    def samples(self):
        """The rollout's arrays, each with samples along its first axis."""
        cdef pf_samples *s = &self.learner.samples
        room = self.learner.capacity
        width = self.config.discrete + self.config.continuous
        logits = self.learner.logits if self.config.has_action_masks else 0
        return {
            "obs": self.view(s.obs, cnp.NPY_FLOAT32, (room, self.config.features)),
            "actions": self.view(s.actions, cnp.NPY_FLOAT32, (width, room)).T,
            "legal": self.view(s.legal, cnp.NPY_UINT8, (logits, room)).T,
            "log_prob": self.view(s.log_prob, cnp.NPY_FLOAT32, room),
            "value": self.view(s.value, cnp.NPY_FLOAT32, room),
            "reward": self.view(s.reward, cnp.NPY_FLOAT32, room),
            "advantage": self.view(s.advantage, cnp.NPY_FLOAT32, room),
            "target": self.view(s.target, cnp.NPY_FLOAT32, room),
            "next": self.view(s.next, cnp.NPY_INT32, room),
            "row": self.view(s.row, cnp.NPY_INT32, room),
        }

    def in_use(self):
        """The indices of the rollout's samples."""
        cdef pf_region *r = self.learner.regions
        return np.concatenate([np.arange(r[i].start, r[i].end) for i in range(self.config.regions)])

    @property
    def discounted(self):
        rows = self.config.num_envs * self.config.agents
        return self.view(self.learner.discounted, cnp.NPY_FLOAT32, rows)

    @property
    def counters(self):
        """(rollouts begun, Adam steps taken)."""
        return self.learner.rollouts, self.learner.adam_steps

    @counters.setter
    def counters(self, value):
        self.learner.rollouts, self.learner.adam_steps = value

    def set_normalizer(self, const float[::1] mean, const float[::1] scale, float clip):
        cdef Py_ssize_t i, features = self.config.features
        for i in range(self.learner.repeats * features):
            self.learner.obs_mean[i] = mean[i % features]
            self.learner.obs_scale[i] = scale[i % features]
        self.learner.obs_clip = clip
        self.learner.normalizes = True

    def clear_normalizer(self):
        self.learner.normalizes = False

    def observation_sums(self):
        """Over the rollout: the sums of differences from the mean, and of their squares."""
        cdef Py_ssize_t i, index, features = self.config.features
        result = np.zeros((2, features))
        cdef double[:, ::1] sums = result
        for index in range(self.config.regions):
            for i in range(self.learner.repeats * features):
                sums[0, i % features] += self.learner.regions[index].obs_sum[i]
                sums[1, i % features] += self.learner.regions[index].obs_squares[i]
        return result

    cdef pf_rows rows(self, const int64_t[::1] ids) except *:
        cdef Py_ssize_t i
        for i in range(ids.shape[0]):
            if not 0 <= ids[i] < self.config.num_envs * self.config.agents:
                raise IndexError(f"there is no row {ids[i]}")
        return pf_rows(&ids[0], 0, ids.shape[0])

    def begin(self):
        pf_begin_rollout(self.learner)

    def play(self):
        """Play a whole rollout of the Ocean env."""
        with self.driver._exclusive(), nogil:
            pf_play_rollout(self.learner, self.driver.job.env, &self.driver.job.world)

    def act(self, ids):
        cdef pf_rows rows = self.rows(ids)
        actions = np.empty(
            (rows.count, self.config.discrete + self.config.continuous),
            np.float32 if self.config.continuous else np.int32,
        )
        pf_act(self.learner, 0, &self.batch, rows, address(actions))
        return actions

    def record(self, ids):
        pf_record(self.learner, 0, &self.batch, self.rows(ids))

    def bootstrap(self, ids):
        pf_bootstrap(self.learner, 0, &self.batch, self.rows(ids))

    def drop(self, int64_t row):
        """Never train on the row's open sample."""
        self.rows(np.array([row]))
        if self.learner.open[row] >= 0:
            self.learner.samples.next[self.learner.open[row]] = PF_DROPPED
            self.learner.open[row] = -1

    def reopen(self, ids):
        """Give each row a new open sample, before the first rollout; return their indices."""
        if self.learner.rollouts or len(np.unique(ids)) != len(ids) or len(self.in_use()):
            raise ValueError("open samples can be restored only once, and one to a row")
        if len(ids):
            self.rows(ids)
        return np.array([pf_reopen(self.learner, row) for row in ids], np.int64)

    def fault(self):
        """None, or ("observation" or "reward", row) for the first that was not finite."""
        cdef pf_region *r = self.learner.regions
        for i in range(self.config.regions):
            if r[i].error == PF_FULL:
                raise RuntimeError("the rollout has no room for more samples")
            if r[i].error != PF_OK:
                return "reward" if r[i].error == PF_BAD_REWARD else "observation", r[i].error_row
        return None

    def episodes(self):
        """Over the rollout: (steps, episodes, sum of their returns, sum of their lengths)."""
        cdef pf_region *r = self.learner.regions
        return [
            sum(column) for column in zip(*[
                (r[i].steps, r[i].episodes, r[i].episode_returns, r[i].episode_lengths)
                for i in range(self.config.regions)
            ])
        ]

    def env_seconds(self):
        """The time that `play` spent in the env over the rollout, as a mean over its threads."""
        cdef pf_region *r = self.learner.regions
        return sum([r[i].env_seconds for i in range(self.config.regions)]) / self.config.regions

    def measure_returns(self, float gamma):
        """(closed samples, the sum of their running discounted returns' squares)."""
        cdef pf_region *r = self.learner.regions
        cdef double samples = 0, squares = 0
        with nogil:
            pf_measure_returns(self.learner, gamma)
        for i in range(self.config.regions):
            samples += r[i].samples
            squares += r[i].return_squares
        return samples, squares

    def estimate_advantages(self, float gamma, float gae_lambda, float reward_scale):
        """Return the variances of the advantages and of the value targets."""
        cdef pf_region *r = self.learner.regions
        cdef double n = 0, a = 0, aa = 0, t = 0, tt = 0
        with nogil:
            pf_estimate_advantages(self.learner, gamma, gae_lambda, reward_scale)
        for i in range(self.config.regions):
            n += r[i].samples
            a += r[i].advantages
            aa += r[i].advantage_squares
            t += r[i].targets
            tt += r[i].target_squares
        n = max(n, 1)
        return aa / n - (a / n) * (a / n), tt / n - (t / n) * (t / n)

    def train_epoch(self, train, rates, int epoch):
        """Return whether the gradients stayed finite."""
        cdef pf_hyper hyper
        cdef int result
        hyper.learning_rate, hyper.clip_coef = rates.learning_rate, rates.clip_coef
        hyper.ent_coef, hyper.vf_coef = rates.ent_coef, train.vf_coef
        hyper.beta1, hyper.beta2, hyper.epsilon = train.adam_beta1, train.adam_beta2, train.adam_eps
        hyper.max_grad_norm, hyper.minibatch_size = train.max_grad_norm, train.minibatch_size
        with nogil:
            result = pf_train_epoch(self.learner, &hyper, epoch)
        return result == PF_OK

    def take_losses(self):
        """The means since the last call: policy loss, value loss, entropy, KL, clip fraction."""
        cdef pf_losses *own
        sums = np.zeros(6)
        for thread in range(self.config.threads):
            own = &self.learner.scratch[thread].losses
            sums += (own.policy, own.value, own.entropy, own.kl, own.clipped, own.samples)
            own[0] = pf_losses(0, 0, 0, 0, 0, 0)
        return (sums[:5] / max(sums[5], 1)).tolist()
