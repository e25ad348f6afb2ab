"""Making and converting arrays, and their plain attributes."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from puffer.compiler.front.registry import methods_of
from puffer.compiler.library.arrays.converting import as_array, as_operand
from puffer.compiler.library.arrays.core import (
    as_shape,
    copy_into,
    cursor,
    dtype_of,
    elements,
    is_dense,
    new_array,
    new_like,
    numpy,
    product,
    put,
    shape_of,
    will_write,
)
from puffer.compiler.library.intrinsics import (
    WHOLES,
    assume,
    is_array,
    is_number,
    need,
    unrolled,
    upto,
    whole,
)
from puffer.compiler.library.tuples import range_length


@numpy(np.array)
def array(object: Any, dtype: Any = None, *, copy: Any = True, ndmin: Any = 0) -> Any:
    assume(copy is not False, "np.array with copy=False")
    made = as_array(object, dtype, copy is not None, True)
    for _ in unrolled(ndmin - made.ndim):
        made = made[None]
    return made


@numpy(np.asarray, np.asanyarray)
def asarray(a: Any, dtype: Any = None) -> Any:
    return as_array(a, dtype, False, True)


@numpy(np.ascontiguousarray)
def ascontiguousarray(a: Any, dtype: Any = None) -> Any:
    own = np.atleast_1d(as_array(a, dtype))
    return own if is_dense(own) else own.copy()


@numpy(np.copy)
def copy(a: Any) -> Any:
    return as_array(a, None, True)


@numpy(np.fromiter)
def fromiter(items: Any, dtype: Any) -> Any:
    return as_array(list(items), dtype)


def filled(shape: Any, dtype: Any, value: Any) -> Any:
    for size in (sizes := as_shape(shape)):
        need(size >= 0, "a size is negative")
    assume(np.dtype(dtype).kind not in "US", "making an array of strings")
    return copy_into(new_array(np.dtype(dtype), sizes), value)


@numpy(np.zeros, np.empty)
def zeros(shape: Any, dtype: Any = None) -> Any:
    return filled(shape, dtype, 0)


@numpy(np.ones)
def ones(shape: Any, dtype: Any = None) -> Any:
    return filled(shape, dtype, 1)


@numpy(np.full)
def full(shape: Any, fill_value: Any, dtype: Any = None) -> Any:
    return filled(
        shape, as_array(fill_value).dtype if dtype is None else dtype, as_operand(fill_value)
    )


@numpy(np.full_like)
def full_like(a: Any, fill_value: Any, dtype: Any = None) -> Any:
    return _filled_like(as_array(a), as_operand(fill_value), dtype)


def _filled_like(like: Any, value: Any, dtype: Any) -> Any:
    return copy_into(
        new_like(like.dtype if dtype is None else np.dtype(dtype), like.shape, like), value
    )


@numpy(np.zeros_like, np.empty_like)
def zeros_like(a: Any, dtype: Any = None) -> Any:
    return full_like(a, 0, dtype)


@numpy(np.ones_like)
def ones_like(a: Any, dtype: Any = None) -> Any:
    return full_like(a, 1, dtype)


@numpy(np.eye)
def eye(N: Any, *, dtype: Any = float) -> Any:
    made = filled((N, N), dtype, 0)
    for i in upto(whole(N)):
        made[i, i] = 1
    return made


@numpy(np.identity)
def identity(n: Any, dtype: Any = None) -> Any:
    return eye(n, dtype=dtype)


@numpy(np.arange)
def arange(start: Any, stop: Any = None, step: Any = 1, dtype: Any = None) -> Any:
    if stop is None:
        start, stop = 0, start
    for end in (start, stop, step):
        assume(isinstance(end, WHOLES) and type(end) is not np.uint64, "np.arange of floats")
    start, stop, step = whole(start), whole(stop), whole(step)
    need(step != 0, "the step is zero")
    assume(max(abs(start), abs(stop)) < 2**24 or dtype is None, "np.arange of large numbers")
    made = new_array(
        np.dtype(np.int64 if dtype is None else dtype), (range_length(start, stop, step),)
    )
    goal = cursor(made, False)
    for i in upto(len(made)):
        put(goal, (i,), start + i * step, False)
    return made


@numpy(np.linspace)
def linspace(
    start: Any, stop: Any, num: Any = 50, endpoint: Any = True, *, dtype: Any = None
) -> Any:
    assume(type(start - stop + 0.0) in (float, np.float64), "np.linspace between these")
    start, stop, gaps = float(start), float(stop), num - 1 if endpoint else num
    assume(gaps > 0 and (stop - start) / gaps != 0, "np.linspace with no gap")
    made = np.arange(num) * ((stop - start) / gaps) + start
    if endpoint:
        made[-1] = stop
    assume(np.dtype(dtype).kind == "f", "np.linspace of integers")
    return as_array(made, dtype)


@numpy(np.isscalar)
def isscalar(element: Any) -> Any:
    return is_number(element) or isinstance(element, str | bytes)


@numpy(np.shape)
def shape(a: Any) -> Any:
    return as_array(a).shape


@numpy(np.ndim)
def ndim(a: Any) -> Any:
    return as_array(a).ndim


@numpy(np.size)
def size(a: Any) -> Any:
    return as_array(a).size


@numpy(np.copyto)
def copyto(dst: Any, src: Any) -> None:
    need(is_array(dst) and np.can_cast(as_array(src).dtype, dst.dtype, "same_kind"), "a bad cast")
    dst[...] = src


@methods_of(np.ndarray)
class Plain:
    shape, dtype = property(shape_of), property(dtype_of)
    ndim = property(lambda self: len(self.shape))
    size = property(lambda self: product(self.shape))

    def __len__(self: Any) -> Any:
        need(self.ndim, "an array with no axes has no length")
        return self.shape[0]

    def __bool__(self: Any) -> Any:
        return bool(self.item())

    def __iter__(self: Any) -> Iterator[Any]:
        if self.ndim == 1:
            yield from elements(self)
        else:
            for i in upto(len(self)):
                yield self[i]

    def __contains__(self: Any, value: Any) -> Any:
        return bool(np.any(self == value))

    def item(self: Any, *index: Any) -> Any:
        if index:
            return (self[index] if len(index) > 1 else self.ravel()[index[0]]).item()
        need(self.size == 1, "the array does not have exactly one element")
        return self[(0,) * self.ndim].item()

    def tolist(self: Any) -> Any:
        return [part.tolist() for part in self] if self.ndim else self.item()

    def copy(self: Any, order: Any = "C") -> Any:
        assume(order in ("C", "K"), "this order")
        return (
            as_array(self, None, True)
            if order == "K"
            else copy_into(new_array(self.dtype, self.shape), self)
        )

    def astype(self: Any, dtype: Any, *, copy: Any = True) -> Any:
        return as_array(self, np.dtype(dtype), copy)

    def fill(self: Any, value: Any) -> None:
        assume(is_number(value), "filling an array with this")
        will_write(self)
        copy_into(self, value)
