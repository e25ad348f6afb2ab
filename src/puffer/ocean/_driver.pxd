cimport numpy as cnp
from libc.stdint cimport int64_t, uint8_t, uint64_t

from puffer.core._actions cimport ActionWriter
from puffer.core._batch cimport pf_batch


cdef extern from "driver/library.h" nogil:
    ctypedef struct pf_world:
        const void *params
        void *state
        pf_batch batch
        const void *own_params

    ctypedef struct pf_param:
        const char *type
        const char *name
        double value, low, high
        const char *help

    ctypedef struct pf_data_entry:
        const char *type
        const char *name
        int required, rank
        double low, high
        const char *help

    ctypedef struct pf_metric:
        const char *name
        const char *help

    ctypedef struct pf_shape:
        int data_shapes[16][4]
        int agents, obs_dims, obs_is_bytes, discrete, continuous, has_action_masks, block_envs
        int *obs_shape
        int *choices
        int64_t block_bytes, record_bytes, state_offset, spare_bytes

    ctypedef struct pf_env:
        uint64_t fingerprint
        int num_params
        const pf_param *params
        int num_data, num_metrics
        const pf_data_entry *data
        const pf_metric *metrics
        void (*describe)(const void *, pf_shape *) noexcept nogil
        void (*ranges)(const void *, float *, float *) noexcept nogil
        void (*reset)(const pf_world *, int64_t, const uint64_t *, const uint8_t *) noexcept nogil
        void (*step)(const pf_world *, int64_t, int64_t, const uint8_t *) noexcept nogil

    int64_t pf_share_start(int64_t num_envs, int block_envs, int part, int parts)


cdef extern from "os/pool.h" nogil:
    ctypedef struct pf_pool
    pf_pool *pf_pool_create(int parts)
    void pf_pool_run(pf_pool *pool, void (*task)(void *, int) noexcept nogil, void *context)
    void pf_pool_destroy(pf_pool *pool)


cdef struct Job:
    const pf_env *env
    pf_world world
    int64_t num_envs
    int block_envs
    int parts
    const uint8_t *hold
    double *metric_sums  # [envs][metrics + 1], or null


cdef class Library:
    cdef const pf_env *env
    cdef const void *picture  # a pf_picture, or null


cdef class Driver:
    cdef Job job
    cdef pf_pool *pool
    cdef ActionWriter writer
    cdef object owners, own_params
    cdef bint busy
    cdef int threads, trials_left
    cdef double fastest
    cdef public bint started, closed
    cdef public object _unread

    cdef int claim(self) except -1
    cdef int advance(self, object actions, cnp.ndarray hold) except -1
    cdef int start_threads(self) except -1
