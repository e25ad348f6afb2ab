"""Binds csrc/nn and csrc/rl, with a class for each of their structs. It takes only plain data."""

import numpy as np

from puffer.errors import InvalidValue
from puffer.util.machine import choose_isa

cimport numpy as cnp
from libc.stdint cimport int32_t, int64_t, uint64_t, uintptr_t

from puffer.core._batch cimport address, pf_batch, pf_best_isa, point_at
from puffer.native._csrc cimport *

cnp.import_array()


cdef class Runtime:
    """The threads, instruction set and memory that some objects share.

    `allocate(size)` returns that many zeroed bytes, as a uint8 array. `isa` is an index in ISAS; the
    runtime has that one if this CPU does.
    """

    cdef pf_pool *pool
    cdef readonly int threads, isa
    cdef object allocate

    def __cinit__(self, int threads, allocate, isa=None):
        self.threads, self.allocate = threads, allocate
        self.isa = choose_isa(pf_best_isa()) if isa is None else min(isa, pf_best_isa())
        self.pool = pf_pool_create(threads)
        if self.pool == NULL:
            raise MemoryError(f"no memory for {threads} threads")

    def __dealloc__(self):
        pf_pool_destroy(self.pool)


cdef class Placed:
    """A struct whose arrays lie in one block of a runtime's memory."""

    cdef Runtime runtime
    cdef cnp.ndarray memory

    cdef void init(self, pf_arena *arena) noexcept:
        pass

    cdef int place(self, Runtime runtime) except -1:
        cdef pf_arena arena = pf_arena(NULL, 0)
        self.runtime = runtime
        self.init(&arena)
        size = int(arena.used) + PF_ALIGNMENT
        self.memory = runtime.allocate(size)
        if self.memory is None or self.memory.nbytes < size or not self.memory.flags.carray:
            raise ValueError(f"allocate must return {size:,} contiguous bytes")
        cdef char *start = <char *>address(self.memory)
        arena = pf_arena(start + PF_ALIGNMENT - <uintptr_t>start % PF_ALIGNMENT, 0)
        self.init(&arena)
        return 0

    cdef object view(self, void *data, dtype, shape):
        """One of the struct's arrays. The view keeps the memory alive."""
        return np.ndarray(shape, dtype, self.memory, <char *>data - <char *>address(self.memory))


include "_nn.pxi"
include "_collector.pxi"
include "_tape.pxi"
include "_ppo.pxi"
include "_off_policy.pxi"
