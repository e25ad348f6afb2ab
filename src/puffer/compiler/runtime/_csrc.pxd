# csrc/compiled for Cython: declarations only, so there is no module to import.

from libc.stdint cimport int32_t, int64_t, uint32_t, uint64_t

from puffer.core._batch cimport pf_batch


cdef extern from "os/pool.h" nogil:
    ctypedef struct pf_pool
    pf_pool *pf_pool_create(int)
    void pf_pool_destroy(pf_pool *)


cdef extern from "compiled/driver.h" nogil:
    enum:
        PC_MISSING, PC_KNOWN, PC_INT_ENUM, PC_BOOL, PC_INT, PC_NP_BOOL, PC_INT64, PC_UINT64
        PC_FLOAT, PC_FLOAT32, PC_FLOAT64, PC_STR, PC_NP_STR, PC_STR_ENUM, PC_BYTES, PC_NP_BYTES
        PC_TUPLE, PC_RECORD, PC_LIST, PC_DEQUE, PC_DICT, PC_SET, PC_OBJECT, PC_STORAGE, PC_ARRAY
        PC_RAW, PC_NONE_TAG
        PC_HAS_CELLS, PC_IS_ARRAY, PC_IS_RAW, PC_PINNED, PC_READ_ONLY, PC_ORIGIN_SHIFT
        PC_LENGTH, PC_ITEMS, PC_MAXLEN, PC_FIRST, PC_INDEX, PC_FACTORY, PC_FILL, PC_FINGER

    ctypedef struct pc_value:
        uint64_t tag
        int64_t i
        double d
        void *p

    ctypedef struct pc_text:
        int32_t bytes
        char *data

    ctypedef struct pc_head:
        uint32_t bytes, meta

    ctypedef struct pc_raw:
        char *data

    ctypedef struct pc_array:
        pc_head head
        char *data
        pc_array *base
        int64_t *dims

    ctypedef struct pc_thread:
        char *top
        char *nursery
        char *end
        const pc_value *outside
        const int64_t *known_hashes
        double *staged_times
        const pc_text *(*intern)(const char *, int64_t) noexcept nogil

    ctypedef void pc_entry(pc_thread *, void *)

    ctypedef struct pc_heap:
        char *start
        char *top
        char *end
        void *roots

    ctypedef struct pc_env:
        pc_heap heap
        double episode_return, episode_length
        int trap
        bint in_heap, is_pending

    ctypedef struct pc_infos:
        pc_value info, final_info

    ctypedef struct pc_report:
        pc_report *next
        int64_t call, row
        pc_infos infos

    ctypedef struct pc_reports:
        pc_report *first
        int64_t count

    ctypedef struct pc_row:
        bint masks_are_shown

    ctypedef struct pc_worker:
        pc_thread thread
        pc_row row
        pc_reports reports
        int64_t pending

    ctypedef struct pc_driver:
        pc_entry *step
        pc_env *envs
        pc_worker *workers
        pf_batch batch
        pf_pool *pool
        int threads
        int64_t num_envs, slots, observation_bytes, action_bytes, mask_bytes, info_stride
        const unsigned char *hold
        bint is_timed
        int64_t timed_calls, least_nanoseconds

    pc_value pc_of_int(uint64_t, int64_t)
    pc_value pc_of_float(uint64_t, double)
    pc_value pc_of_pointer(uint64_t, void *)
    pc_value *pc_at(const void *)
    int64_t pc_count(const void *)
    int64_t pc_length(const void *)
    void *pc_storage(const void *)
    void pc_begin(pc_thread *)
    int pc_try(pc_thread *, pc_entry *, const pc_heap *)
    void pc_undo_all(pc_thread *)
    void pc_commit(pc_thread *, pc_heap *)
    void pc_collect(pc_thread *, pc_heap *)
    void pc_thread_close(pc_thread *)
    bint pc_worker_open(pc_worker *)
    void pc_reports_free(pc_reports *)
    int pc_step_envs(void *, int64_t, int64_t)
    int pc_try_step(pc_driver *, int64_t)


cdef extern from "compiled/dict.h" nogil:
    enum:
        PC_MOST_UNINDEXED
    int64_t pc_index_bytes(int64_t)
    int64_t pc_deque_place(const void *, int64_t)
    void pc_fill_index(pc_raw *, const void *, int64_t, const int64_t *)


cdef extern from "compiled/interning.h" nogil:
    const pc_text *pc_intern_text(const char *, int64_t, int64_t, int64_t)
