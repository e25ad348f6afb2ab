cimport numpy as cnp


cdef class Writer:
    cdef str label
    cdef int write(self, object value, char *row) except -1


cdef class ObservationEncoder:
    cdef object read(self, const char *row)


cdef class Codec:
    cdef Writer writer
    cdef ObservationEncoder reader
    cdef object action_space
    cdef cnp.ndarray mask_columns, any_action
    cdef bint mask_in_observation, mask_in_info, expects_no_mask

    cdef int write_mask(self, object observation, object info, unsigned char *row) except -1
    cdef void allow_any_action(self, unsigned char *row) noexcept
