"""The addresses of libraries' own C functions, for compiled code to call without the GIL."""

import numpy as np

cimport numpy as cnp
from libc.math cimport cos, sin

cnp.import_array()
cnp.import_ufunc()

cdef extern from *:
    """
    #define DTYPE_FUNCTION(dtype, member) \
        ((size_t)PyDataType_GetArrFuncs((PyArray_Descr *)(dtype))->member)
    #define DOT_OF(dtype) DTYPE_FUNCTION(dtype, dotfunc)
    #define SORT_OF(dtype, kind) DTYPE_FUNCTION(dtype, sort[kind])
    #define ARGSORT_OF(dtype, kind) DTYPE_FUNCTION(dtype, argsort[kind])
    """
    size_t DOT_OF(object dtype)
    size_t SORT_OF(object dtype, int kind)
    size_t ARGSORT_OF(object dtype, int kind)


cdef extern from "compiled/mujoco_hooks.h":
    ctypedef struct pc_thread
    ctypedef void pc_handler_setter(void *)
    ctypedef double pc_timer()
    pc_handler_setter *pc_handler_setters[2]
    void pc_set_caller(pc_thread *, int)
    void pc_wrap_timer(pc_timer **)


cdef dict loops = {}  # each is a pc_loop


def ufunc_loop(cnp.ufunc ufunc, dtype):
    """The loop whose operands all have this dtype, or 0."""
    cdef int i, k
    for i in range(ufunc.ntypes):
        if all([ufunc.types[i * ufunc.nargs + k] == dtype.num for k in range(ufunc.nargs)]):
            data = <size_t>ufunc.data[i] if ufunc.data != NULL else 0
            loop = np.array([<size_t>ufunc.functions[i], data, _alone(ufunc, dtype)], np.uintp)
            return loop[0] and loops.setdefault((ufunc, dtype), loop).ctypes.data
    return 0


cdef size_t _alone(ufunc, dtype) except? 0:
    """NumPy leaves these to the C library on most CPUs. Its own differ in many of the samples."""
    if ufunc not in (np.sin, np.cos) or dtype != np.float64:
        return 0
    cdef double (*function)(double) noexcept nogil
    function = sin if ufunc is np.sin else cos
    samples = np.append(np.linspace(-7, 7, 3001), np.geomspace(1e-12, 1e12, 1001))
    return <size_t>function * (ufunc(samples).tolist() == [function(x) for x in samples.tolist()])


def dtype_function(cnp.dtype dtype, str name):
    """`name` is "dot", or "sort" or "argsort" with or without "stable_" before it."""
    cdef int kind = 2 if name.startswith("stable_") else 0
    if name == "dot":
        return DOT_OF(dtype)
    return ARGSORT_OF(dtype, kind) if name.endswith("argsort") else SORT_OF(dtype, kind)


def hook_into_mujoco(list handler_setters, size_t timer):
    """Takes the addresses of MuJoCo's own, and gives that of `pc_set_caller`."""
    for i, setter in enumerate(handler_setters):
        pc_handler_setters[i] = <pc_handler_setter *><size_t>setter
    pc_wrap_timer(<pc_timer **>timer)
    return <size_t>pc_set_caller
