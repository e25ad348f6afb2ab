"""The builtins and itertools that walk through items."""

import itertools
import sys
from collections.abc import Iterator
from typing import Any

from puffer.compiler.front.registry import implements, reads_lists, unsplit
from puffer.compiler.library.intrinsics import (
    ABSENT,
    assume,
    c,
    is_array,
    is_constant,
    is_fixed,
    is_sequence,
    need,
    present,
    unrolled,
    upto,
    whole,
)

_COMPENSATES = sys.version_info >= (3, 12)
_COMPENSATES_INTS = sys.version_info >= (3, 14)


@implements(iter)
def iter_(items: Any) -> Iterator[Any]:
    yield from items


@implements(next)
def next_(items: Any, default: Any = ABSENT, /) -> Any:
    need(not hasattr(items, "__len__"), "it is not an iterator")
    for item in items:
        return item
    return present(default, "the iterator has no more items")


@implements(enumerate)
@reads_lists(1)
def enumerate_(iterable: Any, start: Any = 0) -> Iterator[Any]:
    count = whole(start)
    for item in iterable:
        yield count, item
        count += 1


def indexed(items: Any) -> Any:
    return items if is_sequence(items) or is_array(items) else list(items)


@implements(zip)
@reads_lists(1)
def zip_(first: Any, *others: Any, strict: Any = False) -> Iterator[Any]:
    rest: Any = ()
    for other in others:
        rest = (*rest, indexed(other))
    count = 0
    for item in first:
        row: Any = (item,)
        for k in unrolled(len(rest)):
            if count >= len(rest[k]):
                need(not strict, "the lengths differ")
                return
            row = (*row, rest[k][count])
        yield row
        count += 1
    for k in unrolled(len(rest)):
        need(not strict or count == len(rest[k]), "the lengths differ")


@implements(reversed)
@reads_lists(1)
def reversed_(items: Any) -> Iterator[Any]:
    need(hasattr(items, "__getitem__"), "it cannot be reversed")
    items = indexed(items)
    last = len(items) - 1
    for i in upto(last + 1):
        assume(last - i < len(items), "a list that shrinks during iteration")
        yield items[last - i]


@implements(map)
@reads_lists(1)
def map_(function: Any, *sources: Any) -> Iterator[Any]:
    for row in zip(*sources, strict=False):
        yield function(*row)


@implements(filter)
def filter_(function: Any, items: Any) -> Iterator[Any]:
    for item in items:
        if item if function is None else function(item):
            yield item


@implements(any)
@reads_lists(1)
def any_(items: Any) -> Any:
    for item in items:  # noqa: SIM110
        if item:
            return True
    return False


@implements(all)
@reads_lists(1)
def all_(items: Any) -> Any:
    for item in items:  # noqa: SIM110
        if not item:
            return False
    return True


@implements(sum)
@reads_lists(1)
def sum_(items: Any, /, start: Any = 0) -> Any:
    need(not isinstance(start, str | bytes), "strings cannot be summed")
    total, lost, is_plain = start, 0.0, _COMPENSATES and type(start) in (int, float)
    for item in items:
        total, lost, is_plain = (
            _added(total, item, lost, is_plain) if is_plain else (total + item, 0.0, False)
        )
    return _settled(total, lost)


def _added(total: Any, item: Any, lost: Any, is_plain: Any) -> Any:
    """From Python 3.12 on, a run of floats is summed by Neumaier's method."""
    if type(total) is float and type(item) in (float, int, bool):
        new = total + item
        if type(item) is float or _COMPENSATES_INTS:
            lost += (total - new) + item if abs(total) >= abs(item) else (item - new) + total
        return new, lost, True
    total = _settled(total, lost) + item
    return total, 0.0, type(total) is float or type(item) in (int, bool)


def _settled(total: Any, lost: Any) -> Any:
    return total + lost if type(total) is float and lost and lost - lost == 0 else total


@unsplit
def _extreme(items: Any, key: Any, default: Any, beats: Any) -> Any:
    best = best_rank = ABSENT
    for item in items[0] if len(items) == 1 else items:
        rank = item if key is None else key(item)
        if best is ABSENT or beats(rank, present(best if key is None else best_rank, "")):
            best, best_rank = item, rank
    return present(default, "the sequence is empty") if best is ABSENT else present(best, "")


@implements(min, folds=True)
@reads_lists(1)
@unsplit
def min_(*items: Any, key: Any = None, default: Any = ABSENT) -> Any:
    return _extreme(items, key, default, lambda new, old: new < old)


@implements(max, folds=True)
@reads_lists(1)
@unsplit
def max_(*items: Any, key: Any = None, default: Any = ABSENT) -> Any:
    return _extreme(items, key, default, lambda new, old: new > old)


@implements(itertools.count)
def count(start: Any = 0, step: Any = 1) -> Iterator[Any]:
    while True:
        c(None, "pc_burn(t)")
        yield start
        start += step


@implements(itertools.repeat)
def repeat(item: Any, times: Any = ABSENT) -> Iterator[Any]:
    for _ in itertools.count() if times is ABSENT else range(times):
        yield item


@implements(itertools.chain)
def chain(*sources: Any) -> Iterator[Any]:
    for source in sources:
        yield from source


@implements(itertools.islice)
def islice(items: Any, start: Any, stop: Any = ABSENT) -> Iterator[Any]:
    if stop is ABSENT:
        start, stop = 0, start
    start = 0 if start is None else start
    need(start >= 0 and (stop is None or stop >= 0), "an index is negative")
    if stop is None or max(start, stop):
        for i, item in enumerate(items):
            if i >= start and (stop is None or i < stop):
                yield item
            if stop is not None and i + 1 >= max(start, stop):
                return


@implements(itertools.accumulate)
def accumulate(items: Any) -> Iterator[Any]:
    total = ABSENT
    for item in items:
        total = item if total is ABSENT else present(total, "") + item
        yield present(total, "")


@implements(itertools.product)
@reads_lists(1)
def product(*sources: Any, repeat: Any = 1) -> Any:
    assume(is_constant(repeat), "a repeat that varies")
    pools: Any = ()
    for source in sources:
        pools = (*pools, source if is_fixed(source) or type(source) is range else list(source))
    return _product((), pools * repeat)


def _product(head: Any, pools: Any) -> Iterator[Any]:
    if not pools:
        yield head
    else:
        for item in pools[0]:
            yield from _product((*head, item), pools[1:])


@implements(itertools.combinations)
def combinations(items: Any, r: Any) -> Any:
    assume(is_constant(r) and r >= 0, "an r that varies")
    return _combinations((), list(items), 0, r)


def _combinations(head: Any, pool: Any, first: Any, r: Any) -> Iterator[Any]:
    if len(head) == r:
        yield head
    else:
        for i in range(first, len(pool)):
            yield from _combinations((*head, pool[i]), pool, i + 1, r)
