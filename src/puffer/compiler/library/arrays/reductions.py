"""Sums, means, extremes and running totals, with floats added in NumPy's order."""

from typing import Any

import numpy as np

from puffer.compiler.front.registry import static
from puffer.compiler.library.arrays.converting import as_array
from puffer.compiler.library.arrays.core import (
    address_of,
    axis_of,
    cursor,
    elements,
    indices,
    is_known_dense,
    moved,
    new_array,
    new_like,
    numpy,
    permuted,
    put,
    strides_of,
    view,
    width_of,
)
from puffer.compiler.library.intrinsics import (
    FLOATS,
    assume,
    convert,
    is_constant,
    is_fixed,
    link,
    need,
    pure,
    unrolled,
    upto,
)
from puffer.compiler.runtime.links import ufunc_loop

_PAIRWISE_FROM = 8  # NumPy adds fewer floats than this one by one


@static
def _total_class(dtype: np.dtype, asked: Any) -> Any:
    return type(np.zeros(1, dtype).sum(dtype=asked))


def _along(array: Any, axis: Any, keepdims: Any, cls: Any, reduce: Any) -> Any:
    """`reduce` takes the array, or each lane of it and whether that is the innermost in memory."""
    if is_fixed(axis):
        assume(len(axis) == 1, "reducing several axes at once")
        axis = axis[0]
    if axis is None or array.ndim == 1:
        axis_of(0 if axis is None else axis, 1)
        total = convert(reduce(array, True), cls)
        return np.full((1,) * array.ndim, total) if keepdims and array.ndim else total
    axis = axis_of(axis, array.ndim)
    lanes = permuted(array, moved(array.ndim, axis, array.ndim))
    is_innermost = pure(int, "pc_axis_order({0}, {1}) & 15", array, array.ndim) == axis
    outer = view(lanes, 0, lanes.shape[:-1], strides_of(lanes)[:-1])
    made = (
        new_array(np.dtype(cls), outer.shape)
        if is_known_dense(array)
        else new_like(np.dtype(cls), outer.shape, outer)
    )
    goal = cursor(made, False)
    for index in indices(made.shape):
        put(goal, index, reduce(lanes[index], is_innermost))
    return np.expand_dims(made, axis) if keepdims else made


def _by_loop(ufunc: Any, first: Any, address: Any, count: Any, stride: Any) -> Any:
    name = "float" if type(first) is np.float32 else "double"
    loop = link(ufunc_loop, ufunc, first.dtype)
    template = "pc_reduce_" + name + "((void *){0}, {1}, {2}, {3}, {4})"
    return pure(type(first), template, loop, first, address, count, stride)


def _is_one_run(array: Any) -> Any:
    """Whether its elements fill one block of memory, with the axes in any order."""
    if is_known_dense(array):
        return True
    span = width_of(array)
    for k in unrolled(array.ndim):
        stride = strides_of(array)[k]
        span += (array.shape[k] - 1) * stride
        if stride <= 0 and array.shape[k] > 1:
            return False
    return span == array.size * width_of(array)


def _summed(array: Any, is_innermost: Any, cls: Any) -> Any:
    total = cls(0)
    is_short = is_constant(array.size) and array.size < _PAIRWISE_FROM and array.ndim == 1
    if not issubclass(cls, np.floating) or is_short or not is_innermost:
        for value in elements(array):
            total += convert(value, cls, True)
        return total
    if array.dtype.type is cls and array.ndim == 1:
        return _by_loop(np.add, total, address_of(array), len(array), strides_of(array)[0])
    if array.dtype.type is cls and _is_one_run(array):
        return _by_loop(np.add, total, address_of(array), array.size, width_of(array))
    return _summed_by_buffer(array, cls)


def _summed_by_buffer(array: Any, cls: Any) -> Any:
    """NumPy copies what it must convert or gather into a buffer, in the order of memory."""
    copy = as_array(array, cls, True)
    assume(copy.size <= 8192 or _is_exact(copy), "a sum of over 8,192 scattered floats")
    return _by_loop(np.add, cls(0), address_of(copy), copy.size, width_of(copy))


def _is_exact(array: Any) -> Any:
    """Whether every order of adding gives the same."""
    size = 0.0
    for value in elements(array):
        if value != np.rint(value):
            return False
        size += abs(float(value))
    return size < 2 ** (24 if array.dtype == np.float32 else 53)


def _sum(array: Any, axis: Any, dtype: Any, keepdims: Any) -> Any:
    cls = _total_class(array.dtype, dtype)
    return _along(array, axis, keepdims, cls, lambda lane, is_inner: _summed(lane, is_inner, cls))


@numpy(np.sum, method="sum")
def sum_(a: Any, axis: Any = None, dtype: Any = None, *, keepdims: Any = False) -> Any:
    return _sum(as_array(a), axis, dtype, keepdims)


def _count(array: Any, axis: Any) -> Any:
    count = array.size if axis is None else array.shape[axis[0] if is_fixed(axis) else axis]
    need(count, "there is nothing to average")
    return count


def _divided(total: Any, count: Any) -> Any:
    """NumPy's count is an int64, so a float32 is divided as a float64."""
    return (total / np.int64(count)).astype(total.dtype)


def _mean(array: Any, axis: Any, dtype: Any, keepdims: Any) -> Any:
    dtype = np.float64 if dtype is None and array.dtype.kind != "f" else dtype
    return _divided(_sum(array, axis, dtype, keepdims), _count(array, axis))


@numpy(np.mean, method="mean")
def mean(a: Any, axis: Any = None, dtype: Any = None, *, keepdims: Any = False) -> Any:
    return _mean(as_array(a), axis, dtype, keepdims)


@numpy(np.var, method="var")
def var(a: Any, axis: Any = None, *, ddof: Any = 0, keepdims: Any = False) -> Any:
    return _var(as_array(a), axis, ddof, keepdims)


def _var(array: Any, axis: Any, ddof: Any, keepdims: Any) -> Any:
    need(_count(array, axis) > ddof, "there are too few values")
    assume(type(ddof) is int, "a ddof that is not an int")
    gaps = as_array(array - _mean(array, axis, None, True))
    return _divided(_sum(as_array(gaps * gaps), axis, None, keepdims), _count(array, axis) - ddof)


@numpy(np.std, method="std")
def std(a: Any, axis: Any = None, *, ddof: Any = 0, keepdims: Any = False) -> Any:
    return np.sqrt(var(a, axis, ddof=ddof, keepdims=keepdims))


@numpy(np.average)
def average(a: Any, *, weights: Any = None) -> Any:
    if weights is None:
        return mean(a)
    a, weights = as_array(a), as_array(weights)
    assume(a.shape == weights.shape and (a * 1.0 * weights).dtype == np.float64, "these weights")
    scale = weights.sum(dtype=np.float64)
    need(scale != 0, "the weights sum to zero")
    return (a.astype(np.float64) * weights.astype(np.float64)).sum() / scale


@numpy(np.prod, method="prod")
def prod(a: Any, axis: Any = None) -> Any:
    return _prod(as_array(a), axis)


def _prod(array: Any, axis: Any) -> Any:
    cls = _total_class(array.dtype, None)
    assume(array.ndim < 2 or is_known_dense(array) or array.dtype.kind != "f", "this product")

    def multiplied(lane: Any, is_innermost: Any) -> Any:
        total = cls(1)
        for value in elements(lane):
            total *= convert(value, cls)
        return total

    return _along(array, axis, False, cls, multiplied)


def _best(array: Any, beats: Any) -> Any:
    """The place and the value of the first extreme, or of the first NaN."""
    need(array.size, "the array is empty")
    place, best = 0, array[(0,) * array.ndim]
    for i, value in enumerate(elements(array)):
        if isinstance(value, FLOATS) and value != value:
            return i, value
        if beats(value, best):
            place, best = i, value
    return place, best


def _extreme(beats: Any, ufunc: Any) -> Any:
    def of_lane(lane: Any, is_innermost: Any) -> Any:
        best = _best(lane, beats)[1]
        if isinstance(best, FLOATS) and best == 0:
            template = "{0} != 0 || !__builtin_signbit({0}) == !__builtin_signbit({1})"
            if not all(pure(bool, template, value, best) for value in elements(lane)):
                assume(lane.ndim == 1 and is_innermost, "the extreme of zeros of both signs")
                stride = strides_of(lane)[0]
                return _by_loop(ufunc, lane[0], address_of(lane) + stride, len(lane) - 1, stride)
        return best

    def of_array(array: Any, axis: Any, keepdims: Any) -> Any:
        return _along(array, axis, keepdims, array.dtype.type, of_lane)

    return lambda a, axis=None, *, keepdims=False: of_array(as_array(a), axis, keepdims)


def _by_lane(cls: type, reduce: Any) -> Any:
    def function(a: Any, axis: Any = None, *, keepdims: Any = False) -> Any:
        return _along(as_array(a), axis, keepdims, cls, lambda lane, _: reduce(lane))

    return function


def _above(a: Any, b: Any) -> Any:
    return a > b


def _below(a: Any, b: Any) -> Any:
    return a < b


def count_true(array: Any) -> Any:
    count = 0
    for value in elements(array):
        count = pure(int, "{0} + ({1} != 0)", count, value)
    return count


numpy(np.max, np.amax, method="max")(_extreme(_above, np.maximum))
numpy(np.min, np.amin, method="min")(_extreme(_below, np.minimum))
numpy(np.argmax, method="argmax")(_by_lane(np.int64, lambda lane: _best(lane, _above)[0]))
numpy(np.argmin, method="argmin")(_by_lane(np.int64, lambda lane: _best(lane, _below)[0]))
numpy(np.any, method="any")(_by_lane(np.bool_, lambda lane: any(elements(lane))))
numpy(np.all, method="all")(_by_lane(np.bool_, lambda lane: all(elements(lane))))
_count_along = _by_lane(np.int64, count_true)
_COUNT_CLASS = type(np.count_nonzero([1]))  # an int before NumPy 2.3


@numpy(np.count_nonzero)
def count_nonzero(a: Any, axis: Any = None) -> Any:
    return _COUNT_CLASS(count_true(as_array(a))) if axis is None else _count_along(a, axis)


@numpy(np.ptp)
def ptp(a: Any, axis: Any = None) -> Any:
    return np.subtract(np.max(a, axis), np.min(a, axis))


def accumulated(array: Any, axis: Any, cls: Any, combine: Any) -> Any:
    array = array.ravel() if axis is None else array
    axis = axis_of(0 if axis is None else axis, array.ndim)
    made = as_array(array, cls, True)
    lanes = permuted(made, moved(made.ndim, axis, made.ndim))
    for index in indices(lanes.shape[:-1]):
        lane = lanes[index] if index else lanes
        goal = cursor(lane, False)
        for i in upto(len(lane) - 1):
            put(goal, (i + 1,), combine(lane[i], lane[i + 1]))
    return made


def _running(combine: Any) -> Any:
    def of_array(array: Any, axis: Any, dtype: Any) -> Any:
        return accumulated(array, axis, _total_class(array.dtype, dtype), combine)

    return lambda a, axis=None, dtype=None: of_array(as_array(a), axis, dtype)


numpy(np.cumsum, method="cumsum")(_running(lambda a, b: a + b))
numpy(np.cumprod, method="cumprod")(_running(lambda a, b: a * b))
