cimport numpy as cnp
from libc.stdint cimport int32_t, int64_t, uint8_t


cdef extern from "batch/actions.h":
    enum:
        PF_INT32, PF_INT64, PF_FLOAT32, PF_FLOAT64

    ctypedef struct pf_action_format:
        int type
        int width
        int discrete
        const int32_t *choices

    ctypedef int pf_write_actions_fn(
        const pf_action_format *, const void *, int, void *, int64_t, const uint8_t *
    ) noexcept nogil
    pf_write_actions_fn *pf_select_write_actions(int isa)


cdef class ActionWriter:
    cdef pf_action_format format
    cdef pf_write_actions_fn *kernel
    cdef object spec
    cdef cnp.ndarray choices, target, masks, limits
    cdef Py_ssize_t rows, first_row

    cpdef int write(self, object actions, object hold=*) except -1
    cdef int fast_type(self, object actions) noexcept
    cdef int check_limits(self) except -1
    cdef cnp.ndarray converted(self, object actions)
