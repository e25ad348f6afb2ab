"""Views in other shapes, and arrays that are put together from others."""

import math
from typing import Any

import numpy as np

from puffer.compiler.front.registry import methods_of, static
from puffer.compiler.library.arrays.converting import as_array, promoted
from puffer.compiler.library.arrays.core import (
    as_shape,
    axis_of,
    copy_into,
    is_dense,
    is_known_dense,
    moved,
    new_array,
    new_like,
    numpy,
    permuted,
    product,
    strides_of,
    view,
    width_of,
)
from puffer.compiler.library.intrinsics import (
    NO_ITEMS,
    assume,
    c,
    is_constant,
    is_fixed,
    is_number,
    need,
    places,
    unrolled,
    upto,
    whole,
)

_ALL = slice(None)


def _dense_view(array: Any, shape: Any) -> Any:
    strides: Any = ()
    for k in unrolled(len(shape)):
        strides = (*strides, product(shape[k + 1 :]) * width_of(array))
    return view(array, 0, shape, strides, True)


def _reshaped(array: Any, sizes: Any) -> Any:
    known, shape = 1, NO_ITEMS
    for size in sizes:
        assume(is_constant(size) or size >= 0, "a size of -1 that is not written out")
        known *= size if not is_constant(size) or size >= 0 else 1
    need(sum(size < 0 for size in sizes) <= 1, "more than one size is unknown")
    for size in sizes:
        shape = (*shape, array.size // known if is_constant(size) and size < 0 else size)
    need(math.prod(shape) == array.size, "the sizes do not match")
    if is_dense(array):
        return _dense_view(array, shape)
    if array.ndim == 1:
        strides: Any = ()
        for k in unrolled(len(shape)):
            strides = (*strides, product(shape[k + 1 :]) * strides_of(array)[0])
        return view(array, 0, shape, strides)
    assume(len(shape) == 1 and not _is_one_lane(array), "reshaping an array that has gaps")
    return _dense_view(array.copy(), shape)


def _is_one_lane(array: Any) -> Any:
    """Whether one stride walks through it, in which case NumPy gives a view."""
    inner: Any = None
    for k in unrolled(array.ndim)[::-1]:
        if array.shape[k] != 1:
            if inner is not None and strides_of(array)[k] != inner:
                return False
            inner = strides_of(array)[k] * array.shape[k]
    return True


@numpy(np.reshape)
def reshape(a: Any, shape: Any) -> Any:
    return _reshaped(as_array(a), as_shape(shape))


@numpy(np.ravel, method="ravel")
def ravel(a: Any) -> Any:
    return _ravel(as_array(a))


def _ravel(array: Any) -> Any:
    return _dense_view(array if is_dense(array) else array.copy(), (array.size,))


@numpy(np.transpose)
def transpose(a: Any, axes: Any = None) -> Any:
    array = as_array(a)
    order = unrolled(array.ndim)[::-1] if axes is None else _axes(axes, array.ndim)
    need(len(order) == array.ndim, "the axes do not match")
    return permuted(array, order)[...]


def _axes(axes: Any, dimensions: Any) -> Any:
    own: Any = ()
    for axis in (axes,) if is_number(axes) else (*axes,):
        need(axis_of(axis, dimensions) not in own, "an axis is given twice")
        own = (*own, axis_of(axis, dimensions))
    return own


@static
def _swapped(dimensions: int, a: int, b: int) -> tuple[int, ...]:
    return tuple(b if k == a else a if k == b else k for k in range(dimensions))


@numpy(np.swapaxes, method="swapaxes")
def swapaxes(a: Any, axis1: Any, axis2: Any) -> Any:
    return transpose(a, _swapped(a.ndim, axis_of(axis1, a.ndim), axis_of(axis2, a.ndim)))


@numpy(np.moveaxis)
def moveaxis(a: Any, source: Any, destination: Any) -> Any:
    return transpose(a, moved(a.ndim, axis_of(source, a.ndim), axis_of(destination, a.ndim)))


@numpy(np.expand_dims)
def expand_dims(a: Any, axis: Any) -> Any:
    return _expanded(as_array(a), axis)


def _expanded(array: Any, axis: Any) -> Any:
    axis = axis_of(axis, array.ndim + 1)
    if is_known_dense(array):
        return _dense_view(array, (*array.shape[:axis], 1, *array.shape[axis:]))
    return array[(_ALL,) * axis + (None,)]


@numpy(np.squeeze, method="squeeze")
def squeeze(a: Any, axis: Any = None) -> Any:
    array, index = as_array(a), NO_ITEMS
    for k in unrolled(array.ndim):
        size = array.shape[k]
        goes = is_constant(size) and size == 1 if axis is None else k in _axes(axis, array.ndim)
        assume(
            size == 1 if goes else axis is not None or size != 1,
            "an axis that may have one element",
        )
        index = (*index, 0 if goes else _ALL)
    return array[(*index, ...)]


@numpy(np.atleast_1d)
def atleast_1d(a: Any) -> Any:
    return _at_least(np.asarray(a), 1)


@numpy(np.atleast_2d)
def atleast_2d(a: Any) -> Any:
    return _at_least(as_array(a), 2)


def _at_least(array: Any, dimensions: Any) -> Any:
    return array if array.ndim >= dimensions else _at_least(_expanded(array, 0), dimensions)


@numpy(np.flip)
def flip(m: Any, axis: Any = None) -> Any:
    array, index = as_array(m), NO_ITEMS
    for k in unrolled(array.ndim):
        is_flipped = axis is None or k in _axes(axis, array.ndim)
        index = (*index, slice(None, None, -1) if is_flipped else _ALL)
    return array[index]


numpy(np.flipud)(lambda m: flip(m, 0))
numpy(np.fliplr)(lambda m: flip(m, 1))


@numpy(np.rot90)
def rot90(m: Any, k: Any = 1) -> Any:
    array, turns = as_array(m), whole(k) % 4
    need(array.ndim >= 2, "it has too few axes")
    if turns % 2:
        return flip(array, 1).swapaxes(0, 1) if turns == 1 else flip(array.swapaxes(0, 1), 1)
    return flip(array, (0, 1)) if turns else array[:]


@numpy(np.roll)
def roll(a: Any, shift: Any, axis: Any = None) -> Any:
    array = as_array(a)
    if axis is None:
        return _rolled(array.ravel(), whole(shift), 0).reshape(array.shape)
    return _rolled(array, whole(shift), axis_of(axis, array.ndim))


def _rolled(array: Any, shift: Any, axis: Any) -> Any:
    made, size = new_like(array.dtype, array.shape, array), array.shape[axis]
    shift, lead = shift % max(size, 1), (_ALL,) * axis
    copy_into(made[(*lead, slice(shift, None))], array[(*lead, slice(size - shift))])
    copy_into(made[(*lead, slice(shift))], array[(*lead, slice(size - shift, None))])
    return made


def _each(items: Any, function: Any) -> Any:
    if not is_fixed(items):
        return [function(item) for item in items]
    made: Any = ()
    for i in places(items):
        made = (*made, function(items[i]))
    return made


def _joined(parts: Any, axis: Any, dtype: Any) -> Any:
    need(len(parts), "there are no arrays")
    shape = parts[0].shape
    axis = axis_of(axis, len(shape))
    total, common = 0, None
    for i in places(parts):
        part = parts[i]
        need(part.ndim == len(shape), "the numbers of axes differ")
        total, common = total + part.shape[axis], promoted(common, part.dtype)
    if dtype is not None:
        need(np.can_cast(promoted(common, parts[0].dtype), dtype, "same_kind"), "a bad cast")
    own = promoted(common, parts[0].dtype) if dtype is None else np.dtype(dtype)
    return _fill_joined(parts, axis, own, (*shape[:axis], total, *shape[axis + 1 :]))


def _fill_joined(parts: Any, axis: Any, dtype: Any, shape: Any) -> Any:
    made, start = new_like(dtype, shape, *(parts if is_fixed(parts) else (parts[0],))), 0
    for i in places(parts):
        start = _place_part(made, parts[i], axis, start)
    return made


def _place_part(made: Any, part: Any, axis: Any, start: Any) -> Any:
    need(part.ndim == made.ndim, "the numbers of axes differ")
    for k in unrolled(made.ndim):
        need(k == axis or part.shape[k] == made.shape[k], "the shapes do not match")
    strides = strides_of(made)
    is_run = axis == 0 and is_known_dense(made)
    copy_into(view(made, start * strides[axis], part.shape, strides, is_run), part)
    return start + part.shape[axis]


def _flat(part: Any) -> Any:
    return np.asarray(part).ravel()


@numpy(np.concatenate)
def concatenate(arrays: Any, axis: Any = 0, *, dtype: Any = None) -> Any:
    return _joined(_each(arrays, _flat if axis is None else np.asarray), axis or 0, dtype)


@numpy(np.stack)
def stack(arrays: Any, axis: Any = 0, out: Any = None, *, dtype: Any = None) -> Any:
    parts = _each(arrays, lambda part: expand_dims(part, axis))
    if out is None:
        return _joined(parts, axis, dtype)
    own, done = axis_of(axis, out.ndim), 0
    need(dtype is None and 0 < len(parts) == out.shape[own], "the result does not fit the array")
    for part in parts:  # in turn, as a later one may be a view of `out`
        target = out[(slice(None),) * own + (slice(done, done + 1),)]
        fits = part.shape == target.shape and np.can_cast(part.dtype, out.dtype, "same_kind")
        need(fits, "the result does not fit the array")
        target[...], done = part, done + 1
    return out


@numpy(np.hstack)
def hstack(tup: Any, *, dtype: Any = None) -> Any:
    parts = _each(tup, atleast_1d)
    return _joined(parts, int(parts[0].ndim > 1), dtype)


@numpy(np.vstack)
def vstack(tup: Any, *, dtype: Any = None) -> Any:
    return _joined(_each(tup, atleast_2d), 0, dtype)


@numpy(np.column_stack)
def column_stack(tup: Any) -> Any:
    return _joined(_each(_each(tup, as_array), _as_column), 1, None)


def _as_column(array: Any) -> Any:
    return array if array.ndim > 1 else array.ravel().reshape(-1, 1)


@numpy(np.append)
def append(arr: Any, values: Any, axis: Any = None) -> Any:
    return concatenate((arr, values), axis)


@numpy(np.delete)
def delete(arr: Any, obj: Any, axis: Any = None) -> Any:
    array = ravel(arr) if axis is None else as_array(arr)
    axis = axis_of(axis or 0, array.ndim)
    keeps = np.ones(array.shape[axis], bool)
    keeps[obj if is_number(obj) or isinstance(obj, slice) else as_array(obj)] = False
    return array[(_ALL,) * axis + (keeps,)].copy()


@numpy(np.insert)
def insert(arr: Any, obj: Any, values: Any) -> Any:
    array = ravel(arr)
    need(-len(array) <= whole(obj) <= len(array), "an index is out of range")
    return concatenate((array[:obj], atleast_1d(as_array(values, array.dtype)), array[obj:]))


@numpy(np.tile)
def tile(A: Any, reps: Any) -> Any:
    counts = as_shape(reps)
    array = _at_least(as_array(A), len(counts))
    counts = (1,) * (array.ndim - len(counts)) + counts
    spread, index, shape = NO_ITEMS, NO_ITEMS, NO_ITEMS
    for k in unrolled(array.ndim):
        spread, index = (*spread, counts[k], array.shape[k]), (*index, None, _ALL)
        shape = (*shape, counts[k] * array.shape[k])
    made = np.zeros(spread, array.dtype)
    return copy_into(made, array[index]).reshape(shape)


@numpy(np.repeat, method="repeat")
def repeat(a: Any, repeats: Any, axis: Any = None) -> Any:
    array = ravel(a) if axis is None else as_array(a)
    axis = axis_of(axis or 0, array.ndim)
    assume(is_number(repeats), "np.repeat with a count for each element")
    before, size, after = array.shape[:axis], array.shape[axis], array.shape[axis + 1 :]
    made = np.zeros((*before, size, repeats, *after), array.dtype)
    return copy_into(made, _expanded(array, axis + 1)).reshape((*before, size * repeats, *after))


@numpy(np.pad)
def pad(array: Any, pad_width: Any, mode: Any = "constant", *, constant_values: Any = 0) -> Any:
    assume(mode == "constant" and is_number(constant_values), "this kind of padding")
    return _padded(as_array(array), pad_width, constant_values)


def _padded(array: Any, widths: Any, value: Any) -> Any:
    shape, inner = NO_ITEMS, NO_ITEMS
    for k in unrolled(array.ndim):
        pair = (
            widths
            if is_number(widths) or is_number(widths[0])
            else widths[k if len(widths) > 1 else 0]
        )
        before, after = (pair, pair) if is_number(pair) else (pair[0], pair[-1])
        need(before >= 0 and after >= 0 and (is_number(pair) or len(pair) <= 2), "a bad width")
        shape = (*shape, whole(before) + array.shape[k] + whole(after))
        inner = (*inner, slice(before, before + array.shape[k]))
    made = copy_into(new_like(array.dtype, shape, array), value)
    copy_into(made[inner], array)
    return made


@numpy(np.diff)
def diff(a: Any, *, axis: Any = -1) -> Any:
    array = as_array(a)
    lead = (_ALL,) * axis_of(axis, array.ndim)
    later, earlier = array[(*lead, slice(1, None))], array[(*lead, slice(-1))]
    return later != earlier if array.dtype.kind == "b" else later - earlier


@numpy(np.unravel_index)
def unravel_index(indices: Any, shape: Any) -> Any:
    rest, index, sizes = np.int64(whole(indices)), NO_ITEMS, as_shape(shape)
    need(0 <= rest < math.prod(sizes), "an index is out of range")
    for size in sizes[::-1]:
        rest, index = rest // size, (rest % size, *index)
    return index


@numpy(np.ravel_multi_index)
def ravel_multi_index(multi_index: Any, dims: Any) -> Any:
    flat, sizes = 0, as_shape(dims)
    need(len(multi_index) == len(sizes), "the lengths differ")
    for k in unrolled(len(sizes)):
        need(0 <= whole(multi_index[k]) < sizes[k], "an index is out of range")
        flat = flat * sizes[k] + whole(multi_index[k])
    return np.int64(flat)


@numpy(np.diagonal, method="diagonal")
def diagonal(a: Any) -> Any:
    array = as_array(a)
    assume(array.ndim == 2, "the diagonal of this array")
    made = view(array, 0, (min(array.shape),), (sum(strides_of(array)),))
    c(None, "PC_ARRAY_OF({0})->head.meta |= PC_READ_ONLY", made)
    return made


@numpy(np.diag)
def diag(v: Any) -> Any:
    array = as_array(v)
    if array.ndim != 1:
        return diagonal(array)
    made = np.zeros((len(array), len(array)), array.dtype)
    for i in upto(len(array)):
        made[i, i] = array[i]
    return made


@numpy(np.trace, method="trace")
def trace(a: Any) -> Any:
    return diagonal(a).sum()


@methods_of(np.ndarray)
class Shaping:
    T = property(transpose)

    def reshape(self: Any, *shape: Any) -> Any:
        return reshape(self, shape[0] if len(shape) == 1 else shape)

    def transpose(self: Any, *axes: Any) -> Any:
        return transpose(
            self, axes[0] if len(axes) == 1 and not is_number(axes[0]) else axes or None
        )

    def flatten(self: Any) -> Any:
        made = new_array(self.dtype, (self.size,))
        copy_into(_dense_view(made, self.shape), self)
        return made
