"""A fast encoding for the plain values that nearly all infos are made of.

MuJoCo's envs return several NumPy scalars a step, and pickling those takes a tenth as long as
the step. Anything that is not plain is left to pickle. Both ends are on one machine, so numbers
are in its byte order.
"""

import numpy as np

cimport numpy as cnp
from cpython.bytes cimport PyBytes_FromStringAndSize
from cpython.long cimport PyLong_AsLongLongAndOverflow
from cpython.mem cimport PyMem_Free, PyMem_Realloc
from cpython.unicode cimport PyUnicode_AsUTF8AndSize, PyUnicode_DecodeUTF8
from libc.stdint cimport int64_t
from puffer.errors import InvalidValue
from libc.string cimport memcpy

cnp.import_array()

cdef extern from "numpy/arrayobject.h":
    object PyArray_Scalar(void *data, cnp.dtype descr, void *base)
    enum:
        NPY_MAXDIMS

# A value is a tag, one int64 (a number or a length), and what else the tag calls for. No tag is
# 0x80, which starts a pickle.
cdef enum:
    NONE, BOOL, INT, FLOAT, STR, LIST, TUPLE, DICT, SCALAR, ARRAY

cdef enum:
    MAX_DEPTH = 16  # deeper than this, a value probably contains itself

cdef dict scalar_types = {dtype.type: dtype for dtype in map(np.dtype, "?bBhHiIlLqQefd")}


cdef class Writer:
    cdef char *data
    cdef Py_ssize_t size, capacity

    def __dealloc__(self):
        PyMem_Free(self.data)

    cdef int put(self, const void *source, Py_ssize_t count) except -1:
        cdef void *grown
        if self.size + count > self.capacity:
            grown = PyMem_Realloc(self.data, 2 * self.size + count + 4096)
            if not grown:
                raise MemoryError
            self.data, self.capacity = <char *>grown, 2 * self.size + count + 4096
        memcpy(self.data + self.size, source, count)
        self.size += count
        return 0

    cdef int head(self, char tag, int64_t number) except -1:
        self.put(&tag, 1)
        return self.put(&number, 8)

    cdef bint write(self, object value, int depth) except -1:
        """False if `value` is not plain."""
        cdef int overflow
        cdef int64_t number = 0
        cdef double real
        cdef Py_ssize_t size
        cdef const char *text
        kind = type(value)
        if kind is str:
            text = PyUnicode_AsUTF8AndSize(value, &size)
            self.head(STR, size)
            self.put(text, size)
        elif kind is int:
            self.head(INT, PyLong_AsLongLongAndOverflow(value, &overflow))
            return not overflow
        elif kind is float:
            real = value
            memcpy(&number, &real, 8)
            self.head(FLOAT, number)
        elif kind is bool or value is None:
            self.head(NONE if value is None else BOOL, value is True)
        elif kind in scalar_types:
            self.head(SCALAR, (<cnp.dtype>scalar_types[kind]).type_num)
            cnp.PyArray_ScalarAsCtype(value, &number)
            self.put(&number, 8)
        elif cnp.PyArray_CheckExact(value):
            return self.write_array(value)
        elif kind is dict and depth < MAX_DEPTH:
            self.head(DICT, len(<dict>value))
            for key, item in (<dict>value).items():
                if not (self.write(key, depth + 1) and self.write(item, depth + 1)):
                    return False
        elif (kind is list or kind is tuple) and depth < MAX_DEPTH:
            self.head(LIST if kind is list else TUPLE, len(value))
            for item in value:
                if not self.write(item, depth + 1):
                    return False
        else:
            return False
        return True

    cdef bint write_array(self, cnp.ndarray array) except -1:
        dtype = (<object>array).dtype
        if dtype is not scalar_types.get(dtype.type) or not cnp.PyArray_IS_C_CONTIGUOUS(array):
            return False
        cdef int ndim = cnp.PyArray_NDIM(array)
        self.head(ARRAY, cnp.PyArray_TYPE(array))
        self.put(&ndim, sizeof(int))
        if ndim:
            self.put(cnp.PyArray_DIMS(array), ndim * sizeof(cnp.npy_intp))
        self.put(cnp.PyArray_DATA(array), cnp.PyArray_NBYTES(array))
        return True


cdef class ObservationEncoder:
    cdef const char *at
    cdef const char *end

    cdef const char *take(self, Py_ssize_t count) except NULL:
        if not 0 <= count <= self.end - self.at:
            raise EOFError("a message between processes was cut short")
        self.at += count
        return self.at - count

    cdef object read(self):
        cdef char tag = self.take(1)[0]
        cdef int64_t number, content
        cdef double real
        memcpy(&number, self.take(8), 8)
        if tag == STR:
            return PyUnicode_DecodeUTF8(self.take(number), number, NULL)
        if tag == INT:
            return number
        if tag == FLOAT:
            memcpy(&real, &number, 8)
            return real
        if tag == SCALAR:
            memcpy(&content, self.take(8), 8)
            return PyArray_Scalar(&content, cnp.PyArray_DescrFromType(<int>number), NULL)
        if tag == DICT:
            found = {}
            for _ in range(number):
                key = self.read()
                found[key] = self.read()
            return found
        if tag == LIST or tag == TUPLE:
            items = [self.read() for _ in range(number)]
            return items if tag == LIST else tuple(items)
        if tag == ARRAY:
            return self.read_array(<int>number)
        return None if tag == NONE else number != 0

    cdef cnp.ndarray read_array(self, int type_number):
        cdef int ndim
        cdef cnp.npy_intp shape[NPY_MAXDIMS]
        memcpy(&ndim, self.take(sizeof(int)), sizeof(int))
        if not 0 <= ndim <= NPY_MAXDIMS:
            raise InvalidValue("a message between processes is damaged")
        memcpy(shape, self.take(ndim * sizeof(cnp.npy_intp)), ndim * sizeof(cnp.npy_intp))
        cdef cnp.ndarray array = cnp.PyArray_EMPTY(ndim, shape, type_number, 0)
        cdef Py_ssize_t size = cnp.PyArray_NBYTES(array)
        memcpy(cnp.PyArray_DATA(array), self.take(size), size)
        return array


def encode(value):
    """`value` as bytes, or None if there is anything in it that is not plain."""
    cdef Writer writer = Writer()
    try:
        if writer.write(value, 0):
            return PyBytes_FromStringAndSize(writer.data, writer.size)
    except UnicodeEncodeError:  # a lone surrogate
        pass
    return None


def decode(bytes encoded not None):
    cdef ObservationEncoder reader = ObservationEncoder()
    reader.at = encoded
    reader.end = reader.at + len(encoded)
    return reader.read()
