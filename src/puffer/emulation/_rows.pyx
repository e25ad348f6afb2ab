# cython: boundscheck=False, wraparound=False
"""Copy plans: an env's observation into a flat row, and a flat row into the env's action.

Each writer has a fast case for a value that is already what its space says. The rest goes through
puffer.core.values, which converts it or explains the refusal.
"""

import math
from collections.abc import Mapping

import numpy as np
from gymnasium.spaces import Discrete

from puffer.core.bounds import float32_bounds
from puffer.errors import InvalidValue
from puffer.emulation.observations import padded
from puffer.core.values import BadData, brief, dotted, encode_text, exact_array, flat_mask

cimport numpy as cnp
from cpython.dict cimport PyDict_GetItemWithError
from cpython.long cimport PyLong_AsLongLongAndOverflow
from cpython.object cimport PyObject
from libc.float cimport FLT_MAX
from libc.math cimport fabs
from libc.stdint cimport int32_t, int64_t
from libc.string cimport memcpy, memset

from puffer.core._batch cimport address

cnp.import_array()

cdef object float64 = np.float64


cdef class Writer:
    cdef int write(self, object value, char *row) except -1:
        raise NotImplementedError


cdef class ArrayWriter(Writer):
    cdef cnp.ndarray like  # has the leaf's shape and the field's dtype
    cdef object scalar_type, padded_shape
    cdef Py_ssize_t offset, size, nbytes
    cdef int type

    def __init__(self, node, field):
        shape, stored = node.box.shape, field.box.shape
        self.label = node.label
        self.like = np.broadcast_to(np.zeros((), field.dtype), shape)
        self.type = cnp.PyArray_TYPE(self.like)
        self.offset, self.size = field.offset, math.prod(shape)
        self.nbytes = self.size * field.dtype.itemsize
        self.scalar_type = field.dtype.type if shape in ((), (1,)) else None
        if len(shape) == len(stored) and shape[1:] != stored[1:]:
            self.padded_shape = stored  # otherwise all the padding follows the values

    cdef int write(self, object value, char *row) except -1:
        cdef char *target = row + self.offset
        if self.padded_shape is None and self.write_as_it_is(value, target):
            return 0
        cdef cnp.ndarray array = exact_array(value, np.shape(self.like), self.like.dtype, self.label)
        if self.padded_shape is not None:
            array = padded(array, self.padded_shape)
        memcpy(target, address(array), cnp.PyArray_NBYTES(array))
        return 0

    cdef inline bint write_as_it_is(self, object value, char *target) except -1:
        cdef int overflow = 0
        cdef double number
        if cnp.PyArray_CheckExact(value):
            return self.write_array(<cnp.ndarray>value, target)
        if self.scalar_type is None:
            return False
        if type(value) is self.scalar_type:
            cnp.PyArray_ScalarAsCtype(value, target)
            return True
        if type(value) is int and self.type == cnp.NPY_INT64:
            (<int64_t *>target)[0] = PyLong_AsLongLongAndOverflow(value, &overflow)
            return not overflow
        if type(value) is float or type(value) is float64:
            number = value
            return self.write_doubles(&number, target)
        return False

    cdef inline bint write_array(self, cnp.ndarray array, char *target) noexcept:
        if not (cnp.PyArray_ISCARRAY_RO(array) and cnp.PyArray_SAMESHAPE(array, self.like)):
            return False
        if cnp.PyArray_TYPE(array) == self.type:
            memcpy(target, address(array), self.nbytes)
            return True
        if cnp.PyArray_TYPE(array) == cnp.NPY_FLOAT64:
            return self.write_doubles(<double *>address(array), target)
        return False

    cdef inline bint write_doubles(self, const double *source, char *target) noexcept:
        cdef bint too_large = False
        cdef Py_ssize_t i
        if self.type == cnp.NPY_FLOAT64:
            memcpy(target, source, self.nbytes)
            return True
        if self.type != cnp.NPY_FLOAT32:
            return False
        for i in range(self.size):
            too_large |= fabs(source[i]) > FLT_MAX
            (<float *>target)[i] = <float>source[i]
        return not too_large


cdef class TextWriter(Writer):
    cdef Py_ssize_t offset, width
    cdef object key, last_text
    cdef bytes last_bytes

    def __init__(self, node, field):
        if field.dtype != np.uint8:
            raise InvalidValue(f"{node.label} is a string for some agents and numbers for others")
        self.label, self.key = node.label, dotted(node.path)
        self.offset, self.width = field.offset, node.box.shape[0]

    cdef int write(self, object value, char *row) except -1:
        if not isinstance(value, str):
            raise BadData(f"{self.label} = {brief(value)}, but it must be a string")
        if value is not self.last_text:  # a mission stays the same for a whole episode
            self.last_bytes, self.last_text = encode_text(value), value
        cdef Py_ssize_t size = len(self.last_bytes)
        if size > self.width:
            raise BadData(
                f"{self.label} of {size} bytes, but there is room for {self.width}; "
                f"make more with encoders={{{self.key!r}: {2 * size}}}"
            )
        memcpy(row + self.offset, <const char *>self.last_bytes, size)
        memset(row + self.offset + size, 0, self.width - size)
        return 0


cdef class DictWriter(Writer):
    cdef tuple keys, children, dropped

    def __init__(self, node, fields):
        self.label, self.dropped = node.label, node.dropped
        self.keys = tuple(child.path[len(node.path)] for child in node.children)
        self.children = tuple(make_writer(child, fields) for child in node.children)

    cdef int write(self, object value, char *row) except -1:
        cdef PyObject *item
        cdef Py_ssize_t i, expected = len(self.keys)
        if not isinstance(value, dict):
            if not isinstance(value, Mapping):
                raise BadData(f"{self.label} = {brief(value)}, but it must be a dict")
            value = dict(value)
        for i in range(len(self.keys)):
            item = PyDict_GetItemWithError(value, self.keys[i])
            if item == NULL:
                raise BadData(f"{self.label} without the key {self.keys[i]!r}")
            (<Writer>self.children[i]).write(<object>item, row)
        for key in self.dropped:
            expected += key in value
        if len(value) != expected:
            extra = [key for key in value if key not in self.keys and key not in self.dropped]
            raise BadData(f"{self.label} with the key {extra[0]!r}, which is not in its space")
        return 0


cdef class TupleWriter(Writer):
    cdef tuple children  # None where an entry is dropped

    def __init__(self, node, fields):
        self.label = node.label
        kept = {child.path[len(node.path)]: make_writer(child, fields) for child in node.children}
        self.children = tuple(map(kept.get, range(len(kept) + len(node.dropped))))

    cdef int write(self, object value, char *row) except -1:
        cdef tuple items = entries(value, len(self.children), self.label)
        cdef Py_ssize_t i
        for i in range(len(items)):
            if self.children[i] is not None:
                (<Writer>self.children[i]).write(items[i], row)
        return 0


cdef class OneOfWriter(Writer):
    cdef tuple children  # the index, then the branches
    cdef list spans

    def __init__(self, node, fields):
        self.label = node.label
        self.children = tuple(make_writer(child, fields) for child in node.children)
        used = [fields[part.path] for part in node.walk() if part.box is not None]
        self.spans = [(field.offset, field.nbytes) for field in used]

    cdef int write(self, object value, char *row) except -1:
        cdef Py_ssize_t offset, nbytes
        index, item = entries(value, 2, self.label)
        for offset, nbytes in self.spans:
            memset(row + offset, 0, nbytes)
        (<Writer>self.children[0]).write(index, row)
        index = int(np.asarray(index).item())
        if not 0 <= index < len(self.children) - 1:
            raise BadData(f"{self.label} from branch {index}, of {len(self.children) - 1}")
        return (<Writer>self.children[1 + index]).write(item, row)


cdef class EncodingWriter(Writer):
    cdef object encode
    cdef Writer inner

    def __init__(self, encode, inner):
        self.encode, self.inner = encode, inner

    cdef int write(self, object value, char *row) except -1:
        return self.inner.write(self.encode(value), row)


cdef tuple entries(object value, Py_ssize_t count, str label):
    if isinstance(value, (tuple, list)) or (isinstance(value, np.ndarray) and value.ndim):
        if len(value) == count:
            return tuple(value)
    raise BadData(f"{label} = {brief(value)}, but it must be a tuple of {count}")


cdef Writer make_writer(node, fields):
    cdef Writer writer
    if node.box is not None:
        writer = (TextWriter if node.kind == "text" else ArrayWriter)(node, fields[node.path])
    else:
        kinds = {"dict": DictWriter, "tuple": TupleWriter, "oneof": OneOfWriter}
        writer = kinds[node.kind](node, fields)
    return writer if node.encode is None else EncodingWriter(node.encode, writer)


cdef class ObservationEncoder:
    """Makes a new action, which the env may edit or keep."""

    cdef object read(self, const char *row):
        raise NotImplementedError


cdef class IndexReader(ObservationEncoder):
    """Reads the indices of one part, as a NumPy scalar if that is a Discrete."""

    cdef int64_t[::1] low, choices
    cdef Py_ssize_t first
    cdef bint from_floats, is_scalar
    cdef cnp.ndarray like
    cdef object dtype

    def __init__(self, part, choices, layout):
        self.first, self.from_floats = part.first, layout.space.dtype.kind == "f"
        self.is_scalar = part.kind == "oneof" or isinstance(part.space, Discrete)
        if part.box is not None:
            self.like = part.box.low.astype(np.int64)
            self.dtype = None if part.box.dtype == np.int64 else part.box.dtype
        else:
            self.like = np.zeros(() if self.is_scalar else part.space.max_length, np.int64)
        self.low = self.like.ravel()
        self.choices = np.array(choices[self.first : self.first + len(self.low)], np.int64)

    cdef inline int64_t value(self, const char *row, Py_ssize_t i) noexcept:
        cdef Py_ssize_t column = self.first + i
        cdef int64_t index = (
            <int64_t>(<const float *>row)[column] if self.from_floats
            else (<const int32_t *>row)[column]
        )
        # Past its own choices lies only the padding that makes room for other agents' choices.
        return self.low[i] + (index if index < self.choices[i] else 0)

    cdef object read(self, const char *row):
        cdef int64_t value
        if self.is_scalar:
            value = self.value(row, 0)
            if self.dtype is not None:
                return self.dtype.type(value)
            return cnp.PyArray_ToScalar(&value, self.like)
        cdef cnp.ndarray action = empty_like(self.like, cnp.NPY_INT64)
        cdef Py_ssize_t i
        for i in range(self.low.shape[0]):
            (<int64_t *>address(action))[i] = self.value(row, i)
        return action if self.dtype is None else action.astype(self.dtype)


cdef class FloatReader(ObservationEncoder):
    cdef cnp.ndarray like
    cdef Py_ssize_t offset
    cdef int type
    cdef object dtype, pinned

    def __init__(self, part, layout):
        stored = layout.space.dtype
        self.like, self.type = part.box.low, stored.num
        self.offset = (len(layout.choices) + part.first) * stored.itemsize
        self.dtype = None if part.box.dtype == stored else part.box.dtype
        # Between some float64 bounds, such as two equal ones, lies no value that the row can hold.
        nearest = float32_bounds(part.box.low, part.box.high)[0]
        pinned = np.isfinite(nearest) & ((nearest < part.box.low) | (nearest > part.box.high))
        if self.dtype is not None and pinned.any():
            self.pinned = pinned

    cdef object read(self, const char *row):
        cdef cnp.ndarray action = empty_like(self.like, self.type)
        memcpy(address(action), row + self.offset, cnp.PyArray_NBYTES(action))
        if self.pinned is not None:
            return np.where(self.pinned, self.like, action)
        return action if self.dtype is None else action.astype(self.dtype)


cdef class NestedReader(ObservationEncoder):
    cdef tuple children, keys
    cdef ObservationEncoder indices
    cdef str kind, letters

    def __init__(self, part, choices, layout):
        self.kind, self.letters = part.kind, part.letters
        self.children = tuple(make_reader(child, choices, layout) for child in part.children)
        self.keys = tuple(child.path[len(part.path)] for child in part.children)
        if part.kind in ("text", "oneof"):
            self.indices = IndexReader(part, choices, layout)

    cdef object read(self, const char *row):
        cdef ObservationEncoder child
        if self.indices is None:
            values = [child.read(row) for child in self.children]
            return dict(zip(self.keys, values)) if self.kind == "dict" else tuple(values)
        chosen = self.indices.read(row)
        if self.kind == "oneof":
            return chosen, (<ObservationEncoder>self.children[chosen]).read(row)
        codes = [*chosen.tolist(), len(self.letters)]
        return "".join([self.letters[code] for code in codes[: codes.index(len(self.letters))]])


cdef inline cnp.ndarray empty_like(cnp.ndarray like, int type):
    return cnp.PyArray_EMPTY(cnp.PyArray_NDIM(like), cnp.PyArray_DIMS(like), type, 0)


cdef ObservationEncoder make_reader(part, choices, layout):
    if part.kind == "floats":
        return FloatReader(part, layout)
    return (IndexReader if part.kind == "indices" else NestedReader)(part, choices, layout)


cdef class Codec:
    """The copy plans for one kind of agent."""

    def __init__(self, structure, role):
        layout = structure.actions
        self.writer = make_writer(role.observation, structure.observations.fields)
        self.reader = make_reader(role.action, role.actions.choices, layout)
        self.action_space = role.action.space
        self.mask_in_observation = role.mask_in_observation
        self.mask_in_info = structure.mask_in_info and len(role.actions.choices) > 0
        self.expects_no_mask = bool(role.actions.choices) and not (
            self.mask_in_observation or self.mask_in_info or structure.options.action_masks is False
        )
        if structure.spec.has_action_masks or structure.optional_masks:
            self.mask_columns = layout.mask_columns(role.actions)
            self.any_action = layout.any_action(role.actions)

    cdef void allow_any_action(self, unsigned char *row) noexcept:
        memcpy(row, address(self.any_action), cnp.PyArray_SIZE(self.any_action))

    cdef int write_mask(self, object observation, object info, unsigned char *row) except -1:
        cdef Py_ssize_t i, count = cnp.PyArray_SIZE(self.mask_columns)
        mask = None
        if self.mask_in_observation:
            mask = observation.get("action_mask")
        elif self.mask_in_info and info:
            mask = info.get("action_mask")
        self.allow_any_action(row)
        if mask is None:
            return 0
        if not is_flat_mask(mask):
            mask = flat_mask(mask, self.action_space)
        if cnp.PyArray_SIZE(mask) != count:
            raise BadData(
                f"an action_mask of {mask.size} entries, for an action of {count} choices; "
                "pass action_masks=False to ignore it"
            )
        cdef const unsigned char *legal = <unsigned char *>address(mask)
        cdef const cnp.npy_intp *columns = <cnp.npy_intp *>address(self.mask_columns)
        for i in range(count):
            row[columns[i]] = legal[i]
        return 0


cdef bint is_flat_mask(object mask) noexcept:
    """Whether `mask` is a contiguous array of bytes that are all 0 or 1."""
    cdef unsigned char bits = 0
    cdef Py_ssize_t i
    if not (cnp.PyArray_CheckExact(mask) and cnp.PyArray_ISCARRAY_RO(mask)):
        return False
    if cnp.PyArray_TYPE(mask) not in (cnp.NPY_BOOL, cnp.NPY_INT8, cnp.NPY_UINT8):
        return False
    for i in range(cnp.PyArray_SIZE(mask)):
        bits |= (<unsigned char *>address(mask))[i]
    return bits <= 1
