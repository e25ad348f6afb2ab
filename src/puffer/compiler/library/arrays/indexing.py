"""Reading and writing arrays by numbers, slices, masks and arrays of indices."""

from typing import Any

import numpy as np

from puffer.compiler.front.registry import methods_of, static
from puffer.compiler.library.arrays.converting import as_array, as_operand
from puffer.compiler.library.arrays.core import (
    address_of,
    axis_of,
    broadcast,
    copy_into,
    cursor,
    get,
    indices,
    is_known_dense,
    new_array,
    numpy,
    offset_of,
    peek,
    permuted,
    poke,
    put,
    shape_in,
    strides_of,
    view,
    width_of,
    will_write,
    written,
)
from puffer.compiler.library.intrinsics import (
    NO_ITEMS,
    assume,
    c,
    convert,
    is_array,
    is_constant,
    is_fixed,
    is_number,
    is_sequence,
    need,
    place_of,
    unrolled,
)
from puffer.compiler.library.tuples import span_of

_ALL = slice(None)


def _as_part(part: Any) -> Any:
    if part is None or part is ... or isinstance(part, slice):
        return part
    if is_number(part):
        assume(not isinstance(part, bool | np.bool_), "a bool as an index")
        return part
    array = as_array(part)
    if array.dtype.kind == "f" and not is_array(part):
        need(array.size == 0, "an index is a float")
        return array.astype(np.int64)
    need(array.dtype.kind in "iub", "an index is not an integer")
    assume(array.ndim or array.dtype.kind != "b", "a bool as an index")
    return array if array.ndim else array[()]


def _parts(array: Any, index: Any) -> Any:
    """A part for each axis, and None for each new one. A mask becomes its indices."""
    if not isinstance(index, tuple):
        index = (index,)
    elif not is_fixed(index):
        assume(len(index) == array.ndim, "a tuple of indices whose length varies")
        listed: Any = ()
        for k in unrolled(array.ndim):
            listed = (*listed, index[k])
        index = listed
    used, own = 0, NO_ITEMS
    for part in (*index,):
        part = _as_part(part)
        own = (*own, part)
        used += _axes_of(part)
    assume(is_constant(used), "an index whose kind varies")
    need(used <= array.ndim, "there are too many indices")
    parts, axis, spare = NO_ITEMS, 0, array.ndim - used
    for part in own:
        if part is ...:
            parts, axis, spare = parts + (_ALL,) * spare, axis + spare, 0
        elif is_array(part) and part.dtype.kind == "b":
            need(part.shape == array.shape[axis : axis + part.ndim], "a mask has the wrong shape")
            parts, axis = (*parts, *np.nonzero(part)), axis + part.ndim
        else:
            parts, axis = (*parts, part), axis + _axes_of(part)
    return parts + (_ALL,) * spare


def _axes_of(part: Any) -> Any:
    if part is None or part is ...:
        return 0
    return part.ndim if is_array(part) and part.dtype.kind == "b" else 1


def _offset(array: Any, parts: Any) -> Any:
    index: Any = ()
    for k in unrolled(len(parts)):
        index = (*index, place_of(parts[k], array.shape[k]))
    return offset_of(index, strides_of(array)[: len(parts)])


def _sliced(array: Any, parts: Any) -> Any:
    starts, shape, strides, axis = NO_ITEMS, NO_ITEMS, NO_ITEMS, 0
    stays_dense = is_known_dense(array)
    for part in parts:
        if part is None:
            shape, strides = (*shape, 1), (*strides, 0)
            stays_dense = False
            continue
        size, stride = array.shape[axis], strides_of(array)[axis]
        is_whole = (
            isinstance(part, slice)
            and part.start is None
            and part.stop is None
            and part.step is None
        )
        stays_dense = stays_dense and (is_whole or not shape)
        if is_whole:
            start, shape, strides = 0, (*shape, size), (*strides, stride)
        elif isinstance(part, slice):
            start, step, count = span_of(part, size)
            shape, strides = (*shape, count), (*strides, stride * step)
            stays_dense = stays_dense and part.step is None
            start = start if count else 0
        else:
            start = place_of(part, size)
        starts, axis = (*starts, start), axis + 1
    return view(array, offset_of(starts, strides_of(array)), shape, strides, stays_dense)


@static
def _arrangement(is_picked: tuple[bool, ...], picked_dimensions: int) -> Any:
    """The axes with the picked ones first, and the order that then gives NumPy's result."""
    picked = [k for k, one in enumerate(is_picked) if one]
    others = [k for k, one in enumerate(is_picked) if not one]
    before = picked[0] if picked[-1] - picked[0] == len(picked) - 1 else 0
    rest = range(picked_dimensions, picked_dimensions + len(others))
    return (*picked, *others), (*rest[:before], *range(picked_dimensions), *rest[before:])


def _picking(array: Any, parts: Any) -> Any:
    """A view with the picked axes first, the picks, their shape, and the result's order."""
    plain, is_picked, picks, shape = NO_ITEMS, NO_ITEMS, NO_ITEMS, NO_ITEMS
    for part in parts:
        is_pick = is_array(part) or is_number(part)
        plain, is_picked = (*plain, _ALL if is_pick else part), (*is_picked, is_pick)
        if is_pick:
            picks, shape = (*picks, cursor(part)), broadcast(shape, shape_in(part))
    first, order = _arrangement(is_picked, len(shape))
    return permuted(_sliced(array, plain), first), picks, shape, order


def _picked_offset(array: Any, picks: Any, index: Any) -> Any:
    chosen: Any = ()
    for pick in picks:
        chosen = (*chosen, get(pick, index))
    return _offset(array, chosen)


def _gather(array: Any, picks: Any, shape: Any, order: Any) -> Any:
    rest, strides = array.shape[len(picks) :], strides_of(array)[len(picks) :]
    made = new_array(array.dtype, shape + rest)
    goal, address = cursor(made, False), address_of(array)
    for index in indices(shape):
        start = address + _picked_offset(array, picks, index)
        for inner in indices(rest):
            put(goal, index + inner, peek(array.dtype, start, offset_of(inner, strides)))
    return permuted(made, order)


def _scatter(value: Any, array: Any, picks: Any, shape: Any, order: Any) -> None:
    rest, strides = array.shape[len(picks) :], strides_of(array)[len(picks) :]
    if is_array(value):
        given = new_array(array.dtype, shape + rest)
        copy_into(permuted(given, order), value)
    else:
        given = convert(value, array.dtype.type)
    origin, address = cursor(given, False), address_of(array)
    for index in indices(shape):
        start = address + _picked_offset(array, picks, index)
        for inner in indices(rest):
            _set_element(array, start, offset_of(inner, strides), get(origin, index + inner))


def _set_element(array: Any, address: Any, offset: Any, value: Any) -> None:
    value = convert(value, array.dtype.type)
    c(
        None,
        "pc_will_write(t, {0}, (char *){1} + {2}, {3})",
        written(array),
        address,
        offset,
        width_of(array),
    )
    poke(array.dtype, address, offset, value)


def _is_element(array: Any, index: Any) -> Any:
    if is_fixed(index):
        return len(index) == array.ndim and all(_is_whole(part) for part in (*index,))
    return array.ndim == 1 and _is_whole(index)


def _is_whole(part: Any) -> Any:
    return is_number(part) and not isinstance(part, bool | np.bool_)


def _has_ellipsis(index: Any) -> Any:
    return index is ... or (is_fixed(index) and any(part is ... for part in (*index,)))


def _read(array: Any, parts: Any, keeps_array: Any) -> Any:
    if any(is_array(part) for part in parts):
        return _gather(*_picking(array, parts))
    part = _sliced(array, parts)
    return part if part.ndim or keeps_array else peek(array.dtype, address_of(part), 0)


def _write(array: Any, parts: Any, value: Any, is_new: Any) -> None:
    """`is_new`: the value was just made from a sequence, one element at a time."""
    if any(is_array(part) for part in parts):
        copies: Any = ()  # an index may be a view of the array
        for part in parts:
            copies = (*copies, part.copy() if is_array(part) else part)
        _scatter(value, *_picking(array, copies))
        return
    target = _sliced(array, parts)
    if is_known_dense(target):  # then the view itself need never be made
        size = target.size * width_of(target)
        c(None, "pc_will_write(t, {0}, (char *){1}, {2})", written(array), address_of(target), size)
    else:
        will_write(target)
    need(target.ndim or not is_array(value) or not value.ndim, "a sequence is no element")
    if is_new:
        copy_into(target, value, False)
    elif is_array(value) and c(bool, "pc_may_overlap({0}, {1})", array, value):
        copy_into(target, value.copy())
    else:
        copy_into(target, value)


@methods_of(np.ndarray)
class Indexing:
    def __getitem__(self: Any, index: Any) -> Any:
        if _is_element(self, index):
            return peek(
                self.dtype, address_of(self), _offset(self, index if is_fixed(index) else (index,))
            )
        return _read(self, _parts(self, index), _has_ellipsis(index))

    def __setitem__(self: Any, index: Any, value: Any) -> None:
        if _is_element(self, index) and is_number(value):
            offset = _offset(self, index if is_fixed(index) else (index,))
            _set_element(self, address_of(self), offset, value)
        elif value is None:
            need(self.dtype.kind == "f", "None is no element")
            self[index] = np.nan
        else:
            is_plain = is_number(value) or is_array(value)
            given = as_operand(value) if is_plain else as_array(value, self.dtype)
            _write(self, _parts(self, index), given, is_sequence(value))


@numpy(np.take, method="take")
def take(a: Any, indices: Any, axis: Any = None) -> Any:
    array = as_array(a).ravel() if axis is None else as_array(a)
    picks = as_array(indices)
    assume(picks.dtype.kind in "iu", "np.take with these indices")
    picked = array[(_ALL,) * axis_of(0 if axis is None else axis, array.ndim) + (picks,)]
    return picked.copy()
