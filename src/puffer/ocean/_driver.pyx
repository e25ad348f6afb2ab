"""Binds a built env: reads its description, and steps it on one thread or several."""

import os
from contextlib import contextmanager
from time import perf_counter

import numpy as np

from puffer.errors import InvalidValue, UsageError
from puffer.util.machine import ISAS, choose_isa

cimport numpy as cnp
from libc.string cimport memcmp, memcpy
from posix.dlfcn cimport RTLD_LOCAL, RTLD_NOW, dlerror, dlopen, dlsym

from puffer.core._batch cimport address, pf_best_isa, point_at

cnp.import_array()

# Left to choose, a driver times a few steps and then gives each thread at least this much work,
# which is about what it costs to wake one. The choice never changes a result.
cdef int TRIAL_STEPS = 4
cdef double SECONDS_A_THREAD = 15e-6


cdef class Library:
    """An env's shared library, for `isa` or else the chosen instruction set. It stays loaded."""

    def __cinit__(self, path, isa=None):
        if isa is None:
            isa = ISAS[choose_isa(pf_best_isa())]
        elif isa not in ISAS[: pf_best_isa() + 1]:
            raise InvalidValue(f"this CPU does not have the instruction set {isa}")
        cdef void *handle = dlopen(os.fsencode(path), RTLD_NOW | RTLD_LOCAL)
        if handle != NULL:
            symbol = f"pf_env_{isa}".encode()
            self.env = <const pf_env *>dlsym(handle, symbol)
        if self.env == NULL:
            raise OSError(f"cannot load an env: {os.fsdecode(dlerror())}")
        self.picture = dlsym(handle, "pf_env_picture")

    @property
    def fingerprint(self):
        return self.env.fingerprint

    def params(self):
        """(type, name, default, low, high, help) for each parameter."""
        cdef const pf_param *p = self.env.params
        return [
            (p[i].type.decode(), p[i].name.decode(), p[i].value, p[i].low, p[i].high,
             p[i].help.decode())
            for i in range(self.env.num_params)
        ]

    def data(self):
        """(type, name, required, rank, low, high, help) for each array."""
        cdef const pf_data_entry *d = self.env.data
        return [
            (d[i].type.decode(), d[i].name.decode(), bool(d[i].required), d[i].rank, d[i].low,
             d[i].high, d[i].help.decode())
            for i in range(self.env.num_data)
        ]

    def metrics(self):
        """Each metric's help, by its name."""
        cdef const pf_metric *m = self.env.metrics
        return {m[i].name.decode(): m[i].help.decode() for i in range(self.env.num_metrics)}

    def shape(self, cnp.ndarray params):
        cdef pf_shape shape
        self.env.describe(address(params), &shape)
        return {
            "agents": shape.agents,
            "obs_shape": tuple([shape.obs_shape[i] for i in range(shape.obs_dims)]),
            "obs_is_bytes": bool(shape.obs_is_bytes),
            "choices": tuple([shape.choices[i] for i in range(shape.discrete)]),
            "continuous": shape.continuous,
            "has_action_masks": bool(shape.has_action_masks),
            "data_shapes": tuple([
                tuple([shape.data_shapes[i][axis] for axis in range(self.env.data[i].rank)])
                for i in range(self.env.num_data)
            ]),
            "block_envs": shape.block_envs,
            "block_bytes": shape.block_bytes,
            "record_bytes": shape.record_bytes,
            "state_offset": shape.state_offset,
            "spare_bytes": shape.spare_bytes,
        }

    def ranges(self, cnp.ndarray params):
        """(low, high) pairs along the last axis: for an observation, and for continuous actions."""
        shape = self.shape(params)
        observation = np.empty((*shape["obs_shape"], 2), np.float32)
        action = np.empty((shape["continuous"], 2), np.float32)
        self.env.ranges(address(params), <float *>address(observation), <float *>address(action))
        return observation, action

    def first_misfit(self, cnp.ndarray params, cnp.ndarray others):
        """The first row of `others` that gives another shape or other ranges than `params`."""
        cdef pf_shape wanted, found
        cdef cnp.ndarray observation, action, other_observation, other_action
        cdef Py_ssize_t row
        cdef char *other
        self.env.describe(address(params), &wanted)
        observation, action = self.ranges(params)
        other_observation, other_action = observation.copy(), action.copy()
        for row in range(len(others)):
            other = <char *>address(others) + row * others.shape[1]
            self.env.describe(other, &found)
            if memcmp(&wanted, &found, sizeof(pf_shape)):
                return row
            self.env.ranges(
                other, <float *>address(other_observation), <float *>address(other_action)
            )
            if differ(observation, other_observation) or differ(action, other_action):
                return row
        return None


cdef bint differ(cnp.ndarray first, cnp.ndarray second):
    cdef Py_ssize_t i
    for i in range(cnp.PyArray_SIZE(first)):
        if (<float *>address(first))[i] != (<float *>address(second))[i]:
            return True
    return False


cdef void step_part(void *context, int part) noexcept nogil:
    cdef Job *job = <Job *>context
    job.env.step(
        &job.world,
        pf_share_start(job.num_envs, job.block_envs, part, job.parts),
        pf_share_start(job.num_envs, job.block_envs, part + 1, job.parts),
        job.hold,
    )


cdef int step_range(void *context, int64_t first, int64_t last) noexcept nogil:
    cdef Job *job = <Job *>context
    job.env.step(&job.world, first, last, NULL)
    if job.metric_sums != NULL:
        add_metrics(job, first, last)
    return 1


cdef void add_metrics(Job *job, int64_t first, int64_t last) noexcept nogil:
    cdef int column, count = job.env.num_metrics
    cdef int64_t env
    cdef double *sums
    for env in range(first, last):
        if job.world.batch.env_resets[env]:
            sums = job.metric_sums + env * (count + 1)
            for column in range(count):
                sums[column] += job.world.batch.episode_metrics[env * count + column]
            sums[count] += 1


cdef inline object duplicate(cnp.ndarray array):
    cdef cnp.ndarray copy = cnp.PyArray_SimpleNew(
        cnp.PyArray_NDIM(array), cnp.PyArray_DIMS(array), cnp.PyArray_TYPE(array)
    )
    memcpy(address(copy), address(array), cnp.PyArray_NBYTES(copy))
    return copy


cdef class Driver:
    """The part of OceanEngine whose speed matters."""

    def _bind(
        self, Library library, params, state, batch, metric_sums, int threads,
        bint threads_if_worth_it,
    ):
        self.owners = (params, state, batch, metric_sums)
        self.job.metric_sums = <double *>address(metric_sums)
        self.job.env = library.env
        self.job.world.params = address(params)
        self.job.world.state = address(state)
        point_at(&self.job.world.batch, batch)
        self.job.num_envs = len(batch.envs)
        self.job.block_envs = library.shape(params)["block_envs"]
        self.writer = ActionWriter(batch)
        self.threads = min(threads, -(-self.job.num_envs // self.job.block_envs))
        self.trials_left = TRIAL_STEPS if threads_if_worth_it else 0
        self.fastest = np.inf

    def __dealloc__(self):
        pf_pool_destroy(self.pool)

    def _use_own_params(self, cnp.ndarray words):
        """`words` is as pf_world has it, or None. Hold `_exclusive`."""
        self.own_params = words
        self.job.world.own_params = address(words)

    def _addresses(self):
        """Those of a pf_step_envs and of its first argument."""
        return <size_t>step_range, <size_t>&self.job

    def _advance(self, actions, hold):
        self.advance(actions, hold)
        return []

    def _reset_envs(self, cnp.ndarray seeds, cnp.ndarray mask):
        with self._exclusive():
            self.job.env.reset(
                &self.job.world, self.job.num_envs, <uint64_t *>address(seeds),
                <uint8_t *>address(mask),
            )

    def _close(self):
        with self._exclusive():
            pf_pool_destroy(self.pool)
            self.pool = NULL

    def _exclusive(self):
        """A context in which no other thread can use the envs."""
        return exclusive(self)

    cdef int claim(self) except -1:
        # The GIL makes the test and the set one step.
        if self.busy:
            raise UsageError("these envs are in use by another thread")
        self.busy = True
        return 0

    cdef int advance(self, object actions, cnp.ndarray hold) except -1:
        cdef double began = 0
        self.claim()
        try:
            self.writer.write(actions, hold)
            self.job.hold = <uint8_t *>address(hold)
            if self.trials_left:
                began = perf_counter()
            elif self.threads > 1 and self.pool == NULL:
                self.start_threads()
            with nogil:
                if self.pool != NULL:
                    pf_pool_run(self.pool, step_part, &self.job)
                else:
                    self.job.env.step(&self.job.world, 0, self.job.num_envs, self.job.hold)
            if self.trials_left:
                self.trials_left -= 1
                self.fastest = min(self.fastest, perf_counter() - began)
                if not self.trials_left:
                    self.threads = min(self.threads, max(1, int(self.fastest / SECONDS_A_THREAD)))
        finally:
            self.busy = False
        return 0

    cdef int start_threads(self) except -1:
        self.job.parts = self.threads
        self.pool = pf_pool_create(self.threads)
        if self.pool == NULL:
            raise MemoryError()
        return 0


cdef class OneCallStep:
    """`VecEnv.step` with no Python between the caller and C: it can take under a microsecond."""

    cdef Driver driver
    cdef cnp.ndarray live_observations, live_rewards, live_terminals, live_truncations
    cdef bint copies

    def _bind(self, Driver driver, batch, bint copies):
        self.driver, self.copies = driver, copies
        self.live_observations = batch.observations
        self.live_rewards = batch.rewards
        self.live_terminals = batch.terminals
        self.live_truncations = batch.truncations

    def step(self, actions):
        """Step every env and return (observations, rewards, terminals, truncations, infos)."""
        cdef Driver driver = self.driver
        if not driver.started or driver.closed or driver._unread is not None:
            driver.require_ready("step")
        driver.advance(actions, None)
        if self.copies:
            return (
                duplicate(self.live_observations), duplicate(self.live_rewards),
                duplicate(self.live_terminals), duplicate(self.live_truncations), [],
            )
        return (
            self.live_observations, self.live_rewards, self.live_terminals, self.live_truncations,
            [],
        )


@contextmanager
def exclusive(Driver driver):
    driver.claim()
    try:
        yield
    finally:
        driver.busy = False
