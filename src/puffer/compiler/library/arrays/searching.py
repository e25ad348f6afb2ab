"""Searching, counting and sorting arrays."""

import math
from typing import Any

import numpy as np

from puffer.compiler.front.registry import methods_of
from puffer.compiler.library.arrays.converting import as_array, as_operand
from puffer.compiler.library.arrays.core import (
    address_of,
    cursor,
    elements,
    get,
    indices,
    new_array,
    numpy,
    put,
)
from puffer.compiler.library.arrays.reductions import count_true
from puffer.compiler.library.arrays.ufuncs import mapped
from puffer.compiler.library.intrinsics import (
    NO_ITEMS,
    assume,
    c,
    is_number,
    link,
    need,
    unrolled,
    upto,
)
from puffer.compiler.runtime.links import dtype_function


@numpy(np.argwhere)
def argwhere(a: Any) -> Any:
    return _true_places(as_array(a))


def _true_places(array: Any) -> Any:
    assume(array.ndim and array.dtype.kind not in "US", "searching this array")
    made = new_array(np.dtype(np.int64), (count_true(array), array.ndim))
    origin, goal, row = cursor(array, False), cursor(made, False), 0
    for index in indices(array.shape):
        if get(origin, index):
            for k in unrolled(array.ndim):
                put(goal, (row, k), index[k])
            row += 1
    return made


@numpy(np.nonzero, method="nonzero")
def nonzero(a: Any) -> Any:
    found, columns = argwhere(a), NO_ITEMS
    for k in unrolled(found.shape[1]):
        columns = (*columns, found[:, k] if found.shape[1] > 1 else found.ravel())
    return columns


@numpy(np.flatnonzero)
def flatnonzero(a: Any) -> Any:
    return nonzero(np.ravel(a))[0]


def place_among(ordered: Any, value: Any, is_right: Any) -> Any:
    low, high = 0, len(ordered)
    while low < high:
        middle = (low + high) >> 1
        is_before = ordered[middle] <= value if is_right else ordered[middle] < value
        low, high = (middle + 1, high) if is_before else (low, middle)
    return low


def _is_rising(array: Any) -> Any:
    return all(array[i] <= array[i + 1] for i in upto(len(array) - 1))


@numpy(np.searchsorted, method="searchsorted")
def searchsorted(a: Any, v: Any, side: Any = "left") -> Any:
    ordered, values = as_array(a), as_array(v)
    need(ordered.ndim == 1 and side in ("left", "right"), "a bad argument")
    assume(not values.ndim or _is_rising(ordered), "searching an array that is not sorted")
    assume(not len(ordered) or ordered[-1] == ordered[-1], "searching among NaNs")

    def place(value: Any) -> Any:
        assume(value == value, "searching for a NaN")
        return place_among(ordered, value, side == "right")

    return mapped(place, np.int64, (values,))


@numpy(np.digitize)
def digitize(x: Any, bins: Any, right: Any = False) -> Any:
    assume(_is_rising(as_array(bins)), "bins that do not rise")
    return searchsorted(bins, x, "left" if right else "right")


@numpy(np.isin)
def isin(element: Any, test_elements: Any) -> Any:
    tests = as_array(test_elements)
    found = mapped(
        lambda value: any(value == one for one in elements(tests)), np.bool_, (as_array(element),)
    )
    return as_array(found)


@numpy(np.bincount)
def bincount(x: Any, *, minlength: Any = 0) -> Any:
    values = as_array(x)
    need(values.ndim == 1 and values.dtype.kind in "iub" and not (values < 0).any(), "bad values")
    counts = np.zeros(max(int(values.max()) + 1 if len(values) else 0, minlength), np.int64)
    for value in values:
        counts[int(value)] += 1
    return counts


def _sorter(array: Any, name: Any, axis: Any, kind: Any) -> Any:
    """Sorts that are not stable break ties in their own ways, so NumPy's does the work."""
    assume(array.ndim and axis in (-1, array.ndim - 1), "sorting along this axis")
    assume(kind in (None, "quicksort", "stable") and array.dtype.kind not in "US", "this sort")
    return link(dtype_function, array.dtype, "stable_" + name if kind == "stable" else name)


@numpy(np.sort)
def sort(a: Any, axis: Any = -1, kind: Any = None) -> Any:
    made = as_array(a).copy()
    sorter = _sorter(made, "sort", axis, kind)
    for index in indices(made.shape[:-1]):
        lane = made[index] if index else made
        if len(lane) > 1:
            c(None, "((pc_sort *){0})({1}, {2}, NULL)", sorter, address_of(lane), len(lane))
    return made


@numpy(np.argsort, method="argsort")
def argsort(a: Any, axis: Any = -1, kind: Any = None) -> Any:
    values = as_array(a).copy()
    sorter = _sorter(values, "argsort", axis, kind)
    made = np.zeros(values.shape, np.int64) + np.arange(values.shape[-1])
    for index in indices(made.shape[:-1]):
        lane, order = (values[index], made[index]) if index else (values, made)
        if len(lane) > 1:
            template = "((pc_argsort *){0})({1}, {2}, {3}, NULL)"
            c(None, template, sorter, address_of(lane), address_of(order), len(lane))
    return made


@methods_of(np.ndarray)
class Sorting:
    def sort(self: Any, axis: Any = -1, kind: Any = None) -> None:
        self[...] = sort(self, axis, kind)


def _ordered(a: Any) -> Any:
    values = sort(np.ravel(a))
    if values.dtype.kind == "f":
        is_plain = all(one == one and (one != 0 or math.copysign(1, one) > 0) for one in values)
        assume(is_plain, "ordering NaNs or negative zeros")
    return values


@numpy(np.unique)
def unique(ar: Any, *, return_counts: Any = False) -> Any:
    values = _ordered(ar)
    is_first = np.ones(len(values), bool)
    is_first[1:] = values[1:] != values[:-1]
    if not return_counts:
        return values[is_first]
    return values[is_first], np.diff(np.append(np.flatnonzero(is_first), len(values)))


@numpy(np.median)
def median(a: Any) -> Any:
    values = _ordered(a)
    return values[(len(values) - 1) // 2 : len(values) // 2 + 1].mean()


@numpy(np.interp)
def interp(x: Any, xp: Any, fp: Any) -> Any:
    places, heights = as_array(xp, float), as_array(fp, float)
    need(places.ndim == 1 and places.shape == heights.shape and len(places), "bad points")
    is_plain = _is_rising(places) and np.isfinite(places).all() and np.isfinite(heights).all()
    assume(is_plain and not _FUSES, "interpolating between these points")

    def height(value: Any) -> Any:
        i = place_among(places, np.float64(value), True) - 1
        if value != value or i < 0 or i == len(places) - 1 or places[i] == value:
            return heights[max(i, 0)] if value == value else np.float64(value)
        slope = (heights[i + 1] - heights[i]) / (places[i + 1] - places[i])
        return slope * (np.float64(value) - places[i]) + heights[i]

    return mapped(height, np.float64, (x if is_number(x) else as_operand(x),))


# On some CPUs NumPy is built to multiply and add in one step.
_FUSES = bool(np.interp(1 / 3, [0, 1], [-1, 2]) != 0)
