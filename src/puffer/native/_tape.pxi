# The part of _binding.pyx for tapes: rollouts that one collector records, and another replays.


def tape_bytes(RolloutSpec spec not None, int extras, int64_t rows, int steps):
    """The room that a tape of some rows needs."""
    return int(pf_tape_bytes(&spec.c, extras, rows, steps))


cdef class TapeRecorder(Buffer):
    """Writes rollouts of up to `steps` steps of `batch` to tapes, one for each region."""

    cdef pf_recorder c
    cdef pf_batch pointers
    cdef int extras, steps
    cdef object batch, tapes

    def __cinit__(self, RolloutSpec spec not None, batch, int extras, int steps):
        self.spec, self.batch, self.extras, self.steps = spec, batch, extras, steps
        point_at(&self.pointers, batch)
        self.place(spec.runtime)

    cdef void init(self, pf_arena *arena) noexcept:
        pf_recorder_init(&self.c, &self.spec.c, &self.pointers, self.extras, arena)

    def insert(self, tapes, uint64_t noise_key, bint is_restart):
        """Give it blank tapes, before each rollout begins."""
        for index, tape in zip(range(self.spec.c.regions), tapes, strict=True):
            rows = pf_region_rows(&self.spec.c, index).count
            if tape.size or len(tape.room) < tape_bytes(self.spec, self.extras, rows, self.steps):
                raise ValueError("a tape must be blank, and have room for a rollout")
            self.c.tapes[index].mark = address(tape.mark)
            self.c.tapes[index].frames = <char *>address(tape.room)
        self.table, self.tapes = &self.c.buffer, list(tapes)
        self.c.noise_key, self.c.is_restart = noise_key, is_restart


cdef class TapeReplayer(Behaviour):
    """Replays tapes that have so many `rows` each, and between them all of the spec's."""

    cdef pf_replayer c
    cdef list rows

    def __cinit__(self, RolloutSpec spec not None, int extras, rows):
        self.table, self.spec, self.extras, self.rows = &self.c.behaviour, spec, extras, list(rows)
        self.place(spec.runtime)

    cdef void init(self, pf_arena *arena) noexcept:
        pf_replayer_init(&self.c, &self.spec.c, self.extras, len(self.rows), arena)

    def replay(self, Collector collector not None, Buffer buffer not None, tapes, int steps):
        """Take `collector` through a whole rollout. `tapes` has the frames of each."""
        cdef const unsigned char[::1] frames
        cdef int64_t first = 0
        cdef bint is_done
        for index, (rows, frames) in enumerate(zip(self.rows, tapes, strict=True)):
            start = <const char *>&frames[0] if len(frames) else NULL
            self.c.tapes[index] = pf_tape(start, len(frames), first, rows)
            first += rows
        collector.begin(self, buffer)
        with nogil:
            is_done = pf_replay(&self.c, &collector.c, self.runtime.pool, steps)
        if not is_done:
            raise RuntimeError(
                "a worker's rollout is not in the form expected; every node must have the same "
                "version of Puffer"
            )
