# cython: boundscheck=False
"""Runs a built program on some envs, whose state moves between their heaps and their twins."""

import builtins
import os
import reprlib
import sys
from collections import OrderedDict, defaultdict, deque
from types import FunctionType, MemberDescriptorType, ModuleType

import numpy as np

from puffer.compiler.model.kinds import MISSING, is_borrowed, owner_of, parts_of
from puffer.compiler.model.readers import (
    Attribute, Cell, ClassAttribute, Derived, FrozenConstant, Global, label_of, read_field,
)
from puffer.compiler.model.types import (
    Array, Fixed, Known, Scalar, Text, build, constant_of, nodes_in, reachable, same_bits,
)
from puffer.compiler.runtime import generators

cimport numpy as cnp
from cpython.dict cimport PyDict_GetItem, PyDict_Next
from cpython.long cimport PyLong_AsLongLongAndOverflow
from cpython.mem cimport PyMem_Malloc
from cpython.object cimport PyObject, PyObject_GenericSetAttr, PyTypeObject
from cpython.pyport cimport PY_SSIZE_T_MAX
from cpython.ref cimport Py_INCREF
from cpython.sequence cimport PySequence_Fast_ITEMS
from libc.stdint cimport int64_t, uint32_t, uint64_t
from libc.stdlib cimport calloc, free, realloc
from libc.string cimport memcmp, memcpy, memset
from posix.dlfcn cimport RTLD_LOCAL, RTLD_NOW, dlerror, dlopen, dlsym

from puffer.compiler.runtime._csrc cimport *
from puffer.core._batch cimport address, point_at

cnp.import_array()


cdef extern from "Python.h":
    """
    #define hash_of_bytes(data, size) PyHash_GetFuncDef()->hash(data, size)
    #define clear_any_set(set) PySet_Type.tp_clear(set)

    // What marks a deleted member's place.
    static PyObject *set_dummy(void) {
        static PyObject *dummy;
        PyObject *set = dummy ? NULL : PySet_New(NULL);
        if (set && !PySet_Add(set, Py_False) && PySet_Discard(set, Py_False) == 1)
            dummy = ((PySetObject *)set)->table[0].key;
        Py_XDECREF(set);
        return dummy;
    }
    """
    enum:
        PySet_MINSIZE

    ctypedef struct setentry:
        PyObject *key
        Py_ssize_t hash

    ctypedef struct PySetObject:
        Py_ssize_t fill, used, mask, finger
        setentry *table
        setentry *smalltable

    int64_t hash_of_bytes(const char *, int64_t) nogil
    void clear_any_set(object)
    PyObject *set_dummy() except NULL
    PyObject *_PyType_Lookup(PyTypeObject *, object)
    object PyObject_GenericGetDict(object, void *)


cdef extern from "numpy/arrayobject.h":
    object new_from_dtype "PyArray_NewFromDescr" (
        PyTypeObject *, cnp.dtype, int, cnp.npy_intp *, cnp.npy_intp *, void *, int, PyObject *
    )


cdef dict builtin_names = vars(builtins)

include "_forms.pxi"
include "_watches.pxi"
include "_load.pxi"
include "_unload.pxi"


cdef class Machine:
    """`library` is the built program, which stays loaded. `start_afresh` comes before the rest."""

    cdef Forms forms
    cdef Loader loader
    cdef void *library
    cdef pc_env *envs
    cdef pc_worker *workers
    cdef void *worker_memory  # not an array, which the collector could free before `__dealloc__`
    cdef Py_ssize_t count
    cdef int worker_count
    cdef list twins

    def __init__(self, program, library, Py_ssize_t count, int workers=1):
        cdef Py_ssize_t i
        self.forms, self.count, self.twins = Forms(program), count, [None] * count
        self.library = dlopen(os.fsencode(library), RTLD_NOW | RTLD_LOCAL)
        if self.library == NULL:
            raise OSError(f"cannot load a compiled env: {os.fsdecode(dlerror())}")
        cdef size_t *links = <size_t *>dlsym(self.library, "pc_links")
        for i, (function, arguments) in enumerate(program.links):
            links[i] = (function or address_of_text)(*arguments)
            if not links[i]:
                raise OSError(f"there is no C function for {arguments}")
        self.envs = <pc_env *>calloc(count, sizeof(pc_env))
        self.worker_memory = calloc(workers + 1, sizeof(pc_worker))
        self.workers = <pc_worker *>(<size_t>self.worker_memory + 63 & ~63)
        for i in range(workers):
            if self.envs == NULL or self.workers == NULL or not pc_worker_open(self.workers + i):
                raise MemoryError()
            self.worker_count += 1
            self.workers[i].thread.known_hashes = <int64_t *>address(self.forms.known_hashes)
            self.workers[i].thread.intern = intern_ascii

    def __dealloc__(self):
        for i in range(self.count if self.envs != NULL else 0):
            free(self.envs[i].heap.start)
        free(self.envs)
        for i in range(self.worker_count):
            pc_thread_close(&self.workers[i].thread)
            pc_reports_free(&self.workers[i].reports)
        free(self.worker_memory)

    def start_afresh(self, shared_ids):
        """Drop all that is pinned, and `refresh`. No env may be loaded.

        `shared_ids` are those of the objects that the script or several envs can reach.
        """
        assert not any(self.twins)
        self.loader = Loader(self.forms, shared_ids)
        self.loader.t = &self.workers.thread
        for i in range(self.worker_count):
            self.workers[i].thread.outside = <pc_value *>address(self.loader.outside)
        self.refresh()

    def is_current(self):
        """Whether all that is outside the envs is as it was at the last `refresh`."""
        return self.loader.watches.hold()

    def refresh(self):
        """Take in what has changed outside the envs. After a Misfit they can only be unloaded."""
        self.loader.refresh()

    @property
    def pinned_bytes(self):
        return self.loader.pinned_bytes

    def is_loaded(self, Py_ssize_t i):
        return self.env(i).in_heap

    def load(self, Py_ssize_t i, root):
        """Copy an env's state from its twin, or raise Misfit."""
        self.forget(i)
        if self.loader is None:
            raise ValueError("start_afresh comes first")
        self.twins[i] = self.loader.load(root, &self.env(i).heap)
        self.envs[i].in_heap = True

    def unload(self, Py_ssize_t i):
        """Bring an env's twin up to date."""
        cdef pc_env *env = self.loaded_env(i)
        (<Unloader>Unloader(self.forms, self.twins[i], self.loader.shared)).write_back(env.heap.roots)
        self.forget(i)

    def forget(self, Py_ssize_t i):
        """As `unload`, for an env that has not run since it was loaded."""
        self.env(i).in_heap, self.twins[i] = False, None

    def image(self, Py_ssize_t i):
        """An env's state as plain data."""
        return (<Imager>Imager(self.forms)).value(pc_at(self.loaded_env(i).heap.roots)[0])

    def run(self, str name, Py_ssize_t i):
        """Run an entry on an env, and return its trap. A trap leaves the env as it was."""
        cdef pc_env *env = self.loaded_env(i)
        cdef int trap = pc_try(&self.workers.thread, self.entry(name), &env.heap)
        if trap:
            pc_undo_all(&self.workers.thread)
        else:
            pc_commit(&self.workers.thread, &env.heap)
        return trap

    cdef pc_entry *entry(self, str name) except NULL:
        cdef void *found = dlsym(self.library, f"pc_entry_{name}".encode())
        if found == NULL:
            raise KeyError(name)
        return <pc_entry *>found

    cdef pc_env *env(self, Py_ssize_t i) except NULL:
        if not 0 <= i < self.count:
            raise IndexError(i)
        return self.envs + i

    cdef pc_env *loaded_env(self, Py_ssize_t i) except NULL:
        if not self.env(i).in_heap:
            raise ValueError(f"env {i} is not loaded")
        return self.envs + i


include "_driver.pxi"
