"""Sorting, heaps and bisection."""

import bisect
import heapq
from typing import Any

import numpy as np

from puffer.compiler.front.registry import implements, reads_lists
from puffer.compiler.library.intrinsics import FLOATS, assume, is_fixed, need, upto
from puffer.compiler.library.lists import swap


def _require_ordered(rank: Any) -> None:
    """Stable sorts agree only if any two keys compare."""
    assume(not isinstance(rank, set | frozenset), "sorting sets")
    if isinstance(rank, FLOATS):
        assume(rank == rank, "sorting a NaN")
    elif is_fixed(rank) or isinstance(rank, list | tuple):
        for part in rank:
            _require_ordered(part)


@implements(sorted)
@reads_lists(1)
def sorted_(source: Any, /, *, key: Any = None, reverse: Any = False) -> Any:
    items = list(source)
    ranks = items if key is None else [key(item) for item in items]
    for rank in ranks:
        _require_ordered(rank)
    count, width = len(items), 1
    order, spare = np.arange(count), np.empty(count, np.int64)
    while width < count:
        for low in range(0, count, 2 * width):
            left, right = low, min(low + width, count)
            middle, high = right, min(right + width, count)
            for place in range(low, high):
                takes_right = left == middle
                if not takes_right and right < high:
                    first, second = (
                        (order[left], order[right]) if reverse else (order[right], order[left])
                    )
                    takes_right = bool(ranks[first] < ranks[second])
                spare[place] = order[right if takes_right else left]
                left, right = left + (not takes_right), right + takes_right
        order, spare, width = spare, order, 2 * width
    return [items[order[i]] for i in upto(count)]


def _rise(heap: Any, top: Any, place: Any) -> None:
    while place > top and heap[place] < heap[(place - 1) >> 1]:
        swap(heap, place, (place - 1) >> 1)
        place = (place - 1) >> 1


def _sink(heap: Any, top: Any) -> None:
    """As heapq does it: down to a leaf, and then back up."""
    place = top
    while (child := 2 * place + 1) < len(heap):
        if child + 1 < len(heap) and not heap[child] < heap[child + 1]:
            child += 1
        swap(heap, place, child)
        place = child
    _rise(heap, top, place)


@implements(heapq.heappush)
def heappush(heap: Any, item: Any) -> None:
    need(type(heap) is list, "a heap is a list")
    heap.append(item)
    _rise(heap, 0, len(heap) - 1)


@implements(heapq.heappop)
def heappop(heap: Any) -> Any:
    need(type(heap) is list and len(heap), "the heap is empty")
    swap(heap, 0, len(heap) - 1)
    least = heap.pop()
    _sink(heap, 0)
    return least


@implements(heapq.heapify)
def heapify(heap: Any) -> None:
    need(type(heap) is list, "a heap is a list")
    for top in range(len(heap) // 2 - 1, -1, -1):
        _sink(heap, top)


def _bisect(items: Any, is_before: Any, low: Any, high: Any) -> Any:
    need(low >= 0, "lo is negative")
    high = len(items) if high is None else high
    while low < high:
        middle = (low + high) // 2
        low, high = (middle + 1, high) if is_before(items[middle]) else (low, middle)
    return low


@implements(bisect.bisect_left)
def bisect_left(a: Any, x: Any, lo: Any = 0, hi: Any = None) -> Any:
    return _bisect(a, lambda item: item < x, lo, hi)


@implements(bisect.bisect_right)
def bisect_right(a: Any, x: Any, lo: Any = 0, hi: Any = None) -> Any:
    return _bisect(a, lambda item: not x < item, lo, hi)


@implements(bisect.insort_right)
def insort(a: Any, x: Any) -> None:
    a.insert(bisect.bisect_right(a, x), x)
