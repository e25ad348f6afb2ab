# The part of _binding.pyx for the collector, which knows no algorithm.

OBSERVATION_DTYPES = {"float32": PF_FLOATS, "uint8": PF_BYTES, "float64": PF_DOUBLES}


cdef class RolloutSpec:
    """The shape of the envs. `scaling` is the continuous actions' (center, radius, low, high).

    `block_envs` is None for envs that Python steps, which make one region. `first_env` is
    the index of the first among the `all_envs` of a run. `fields` has the dtype, offset, size,
    starts, counts, and origins or None, of each field in an observation of `row_bytes`. With no
    `obs_dtype`, the batch holds such observations.
    """

    cdef pf_spec c
    cdef list arrays
    cdef readonly Runtime runtime
    cdef int64_t rows

    def __cinit__(
        self, Runtime runtime not None, *, int features, str obs_dtype, choices, scaling,
        bint has_action_masks, int64_t num_envs, int agents, block_envs, int64_t first_env=0,
        all_envs=None, fields=(), int64_t row_bytes=0,
    ):
        cdef pf_spec *c = &self.c
        choices = np.array(choices, np.int32)
        center, radius, low, high = scaling = [np.array(array, np.float32) for array in scaling]
        self.runtime, self.arrays, self.rows = runtime, [choices, scaling], num_envs * agents
        c.features, c.has_action_masks = features, has_action_masks
        c.obs_type = PF_FIELDS if obs_dtype is None else OBSERVATION_DTYPES[obs_dtype]
        if fields or obs_dtype is None:
            self.read_fields(fields, row_bytes)
        c.parts.discrete, c.parts.continuous = len(choices), len(low)
        c.parts.choices, c.parts.logits = <int32_t *>address(choices), choices.sum()
        c.center, c.radius = <float *>address(center), <float *>address(radius)
        c.low, c.high = <float *>address(low), <float *>address(high)
        c.num_envs, c.agents, c.block_envs = num_envs, agents, block_envs or num_envs
        c.regions = min(runtime.threads, -(-num_envs // c.block_envs))
        c.first_row, c.all_rows = first_env * agents, (all_envs or num_envs) * agents

    cdef void *keep(self, array):
        self.arrays.append(array)
        return address(array)

    cdef int read_fields(self, fields, int64_t row_bytes) except -1:
        memory = np.zeros(len(fields) * sizeof(pf_field), np.uint8)
        cdef pf_field *field = <pf_field *>self.keep(memory)
        self.c.fields = pf_fields(field, len(fields), row_bytes)
        features = 0
        for dtype, offset, size, starts, counts, origins in fields:
            field.kind, field.bytes = ord(dtype.kind), dtype.itemsize
            field.offset, field.size = offset, size
            if counts:
                field.starts = <int64_t *>self.keep(np.array(starts, np.int64))
                field.counts = <int64_t *>self.keep(np.array(counts, np.int64))
            if origins is not None:
                field.origins = self.keep(origins)
            features += sum(counts) or size
            field += 1
        if features != self.c.features:
            raise ValueError("the fields must have the spec's features")
        return 0

    def region_rows(self, int64_t num_envs, int threads):
        """How many rows each region would have, in a spec for that many envs and threads."""
        cdef pf_spec other = self.c
        other.num_envs, other.regions = num_envs, min(threads, -(-num_envs // other.block_envs))
        return [pf_region_rows(&other, index).count for index in range(other.regions)]

    cdef pf_rows checked(self, const int64_t[::1] ids) except *:
        cdef Py_ssize_t i
        for i in range(ids.shape[0]):
            if not 0 <= ids[i] < self.rows:
                raise IndexError(f"there is no row {ids[i]}")
        if ids.shape[0] == 0:
            return pf_rows(NULL, 0, 0)
        return pf_rows(&ids[0], 0, ids.shape[0])


cdef class Behaviour(Placed):
    """What a collector asks for actions. Its decisions have `extras` columns after the actions."""

    cdef pf_behaviour *table
    cdef RolloutSpec spec
    cdef readonly int extras

    def dump(self):
        """Bytes by which `load` makes a behaviour of the same shape decide as this one does."""
        raise NotImplementedError

    def load(self, data):
        raise NotImplementedError


cdef class Buffer(Placed):
    """What a collector gives transitions to."""

    cdef pf_buffer *table
    cdef RolloutSpec spec

    def next_noise_key(self):
        """The key of the action noise in the rollout that will begin next."""
        raise NotImplementedError


cdef class Collector(Placed):
    """Reads `batch`. A rollout is `begin`, and then `play` or steps of `act` and `record`."""

    cdef pf_collector c
    cdef pf_batch pointers
    cdef RolloutSpec spec
    cdef object batch, behaviour, buffer

    def __cinit__(self, RolloutSpec spec not None, batch):
        self.spec, self.batch = spec, batch
        point_at(&self.pointers, batch)
        self.place(spec.runtime)

    cdef void init(self, pf_arena *arena) noexcept:
        pf_collector_init(&self.c, &self.spec.c, &self.pointers, self.runtime.isa, arena)

    def begin(self, Behaviour behaviour not None, Buffer buffer not None):
        if behaviour.spec is not self.spec or buffer.spec is not self.spec:
            raise ValueError("the behaviour and the buffer must have the collector's spec")
        if buffer.table == NULL:
            raise RuntimeError("the buffer is not ready")
        self.behaviour, self.buffer = behaviour, buffer
        pf_collector_begin(&self.c, behaviour.table, buffer.table)

    def skip(self, steps):
        """Just after `begin`: go on with a rollout of which each region has had so many steps."""
        for index, count in zip(range(self.spec.c.regions), steps, strict=True):
            self.c.regions[index].step = count
            self.c.regions[index].rows_asked = count * pf_region_rows(&self.spec.c, index).count

    def play(self, int steps, uintptr_t step, uintptr_t envs):
        """Play a rollout in C, given the addresses of a pf_step_envs and of its first argument.

        False if it has paused, for the caller to finish a step and then call this again.
        """
        cdef bint is_done
        self.require_begun()
        with nogil:
            is_done = pf_collect(&self.c, self.runtime.pool, <pf_step_envs *>step, <void *>envs, steps)
        return is_done

    def act(self, ids):
        cdef pf_rows rows = self.rows(ids)
        actions = np.empty(
            (rows.count, pf_action_columns(&self.spec.c)),
            np.float32 if self.spec.c.parts.continuous else np.int32,
        )
        for index in range(self.spec.c.regions):
            own = self.share(rows, index)
            first = <int32_t *>address(actions) + own.first * pf_action_columns(&self.spec.c)
            pf_collector_act(&self.c, index, own, first)
        return actions

    def lose(self, ids):
        """Drop the transitions of rows whose step was lost. It comes before `record`."""
        self.require_begun()
        pf_collector_lose(&self.c, 0, self.spec.checked(ids))  # which needs no region's memory

    def record(self, ids):
        cdef pf_rows rows = self.rows(ids)
        for index in range(self.spec.c.regions):
            pf_collector_record(&self.c, index, self.share(rows, index))

    def cut(self, ids):
        """End a rollout of steps, given the rows that await actions."""
        cdef pf_rows rows = self.rows(ids)
        for index in range(self.spec.c.regions):
            pf_collector_cut(&self.c, index, self.share(rows, index))

    def fault(self):
        """None, or ("observation" or "reward", its row in the batch) for the first that was not finite."""
        cdef pf_collector_region *r = self.c.regions
        for i in range(self.spec.c.regions):
            if r[i].error == PF_FULL:
                raise RuntimeError("the rollout has no room for more samples")
            if r[i].error != PF_OK:
                return "reward" if r[i].error == PF_BAD_REWARD else "observation", r[i].error_row
        return None

    def stats(self):
        """Over the rollout: steps, episodes, and the sums of their returns and lengths.

        Then the seconds that `play` spent in the envs, as a mean over its threads.
        """
        cdef pf_rollout_stats *own
        cdef pf_rollout_stats total = pf_rollout_stats(0, 0, 0, 0, 0)
        for i in range(self.spec.c.regions):
            own = &self.c.regions[i].stats
            total.steps += own.steps
            total.episodes += own.episodes
            total.episode_returns += own.episode_returns
            total.episode_lengths += own.episode_lengths
            total.env_seconds += own.env_seconds
        return (
            total.steps, total.episodes, total.episode_returns, total.episode_lengths,
            total.env_seconds / self.spec.c.regions,
        )

    cdef int require_begun(self) except -1:
        if self.buffer is None:
            raise RuntimeError("no rollout has begun")
        return 0

    cdef pf_rows rows(self, ids) except *:
        self.require_begun()
        if self.spec.c.regions > 1 and not np.array_equal(ids, np.arange(self.spec.rows)):
            raise RuntimeError("envs in several regions must all step together")
        return self.spec.checked(ids)

    cdef pf_rows share(self, pf_rows rows, int region) noexcept:
        return rows if self.spec.c.regions == 1 else pf_region_rows(&self.spec.c, region)
