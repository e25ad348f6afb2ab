"""Tuples, ranges and slices, and what all sequences have in common."""

from collections.abc import Iterator
from typing import Any

from puffer.compiler.front.interpreter import Interpreter
from puffer.compiler.front.registry import implements, macro, methods_of, reads_lists, unsplit
from puffer.compiler.front.values import Single, Value, fixed
from puffer.compiler.library.intrinsics import (
    assume,
    c,
    is_array,
    is_constant,
    is_fixed,
    is_number,
    is_sequence,
    item_at,
    length_of,
    need,
    place_of,
    places,
    pure,
    same,
    spread,
    unrolled,
    upto,
    whole,
)
from puffer.compiler.model.kinds import MOST_FIXED_ITEMS, Kind
from puffer.compiler.model.types import Ref

MOST_JOINED = 8  # a tuple that grows past this in a loop gets one type for all its items


@macro
def _count(cx: Interpreter, items: Single) -> int:
    return len(items.atom.items)


@macro
def _pick(cx: Interpreter, items: Single, index: Single) -> Value:
    own = cx.items(items) if index.is_constant or not items.code else None
    if own is None:
        type: Any = ()
        for item in items.atom.items:
            type = cx.graph.join(type, item)
        return cx.unbox(type, "pc_at({0})[{1}]", items.code, index.code)
    if index.atom.cls is slice:
        return fixed(tuple, own[index.constant])
    return own[index.constant] if index.is_constant else cx.select(own, index.code)


@macro
def _frozen(cx: Interpreter, items: Single) -> Value:
    """A tuple of any length, from a list."""
    node = cx.new_node((Kind.TUPLE,))
    cx.graph.allow_layout(node, None)
    cx.graph.widen(node.rest, items.atom.node.rest.type)
    template = "pc_cells_of(t, pc_length({0}), pc_length({0}) ? pc_at(pc_storage({0})) : NULL)"
    return Single(Ref(node.find()), cx.pure("void *", template, items.code))


@macro
def _record(cx: Interpreter, cls: Value, *parts: Value) -> Value:
    return fixed(cls.constant, parts)


@implements(tuple)
@reads_lists(1)
def tuple_(items: Any = ()) -> Any:
    if type(items) is tuple:
        return items
    is_indexed = is_array(items) or (is_sequence(items) and isinstance(items, tuple | list))
    if is_indexed and is_constant(len(items)) and len(items) <= MOST_FIXED_ITEMS:
        return spread(items)
    return _frozen(list(items))


@implements(range, folds=True)
def range_(start: Any, stop: Any = None, step: Any = 1) -> Any:
    if stop is None:
        start, stop = 0, start
    need(step != 0, "a range's step is zero")
    return _record(range, whole(start), whole(stop), whole(step))


@implements(slice)
def slice_(start: Any, *rest: Any) -> Any:
    if not rest:
        return _record(slice, None, start, None)
    return _record(slice, start, rest[0], rest[1] if len(rest) > 1 else None)


def range_length(start: Any, stop: Any, step: Any) -> Any:
    if is_constant((start, stop, step)):
        return len(range(start, stop, step))
    return pure(int, "pc_range_length({0}, {1}, {2})", start, stop, step)


def span_of(part: Any, length: Any) -> Any:
    """The start, step and count of the items that a slice picks."""
    if is_constant(part) and is_constant(length):
        start, stop, step = part.indices(length)
    else:
        step = 1 if part.step is None else whole(part.step)
        need(step != 0, "a slice's step is zero")
        start = _end(part.start, length, step, 0 if step > 0 else length - 1)
        stop = _end(part.stop, length, step, length if step > 0 else -1)
    return start, step, range_length(start, stop, step)


def _end(end: Any, length: Any, step: Any, default: Any) -> Any:
    if end is None:
        return default
    return pure(int, "pc_slice_end({0}, {1}, {2})", whole(end), length, step)


@unsplit
def first_difference(ours: Any, theirs: Any, compare: Any) -> Any:
    for i in places(ours if is_fixed(ours) else theirs):
        if i >= len(ours) or i >= len(theirs):
            break
        if not same(ours[i], theirs[i]):
            return compare(ours[i], theirs[i])
    return compare(len(ours), len(theirs))


def _is_like(own: Any, other: Any) -> Any:
    if not isinstance(other, tuple if isinstance(own, tuple) else type(own)):
        return False
    assume(is_sequence(other), "comparing with a subclass of a container")
    return True


class Sequence:
    """For a class that has `__len__` and `__getitem__`."""

    def __iter__(self: Any) -> Iterator[Any]:
        i = 0
        while i < len(self):
            yield self[i]
            i = pure(int, "{0} + 1", i)

    @unsplit
    def __contains__(self: Any, value: Any) -> Any:
        for item in self:  # noqa: SIM110
            if same(item, value):
                return True
        return False

    def index(self: Any, value: Any) -> Any:
        for i in places(self):
            if same(self[i], value):
                return i
        return need(False, "the value is not there")

    def count(self: Any, value: Any) -> Any:
        total = 0
        for item in self:
            total += same(item, value)
        return total

    def __eq__(self: Any, other: Any) -> Any:
        if not _is_like(self, other):
            return NotImplemented
        if len(self) != len(other):
            return False
        for i in places(self if is_fixed(self) else other):  # noqa: SIM110
            if not same(self[i], other[i]):
                return False
        return True

    def __ne__(self: Any, other: Any) -> Any:
        return not self == other if _is_like(self, other) else NotImplemented

    def __lt__(self: Any, other: Any) -> Any:
        return _ordered(self, other, lambda a, b: a < b)

    def __le__(self: Any, other: Any) -> Any:
        return _ordered(self, other, lambda a, b: a <= b)

    def __gt__(self: Any, other: Any) -> Any:
        return _ordered(self, other, lambda a, b: a > b)

    def __ge__(self: Any, other: Any) -> Any:
        return _ordered(self, other, lambda a, b: a >= b)


def _ordered(own: Any, other: Any, compare: Any) -> Any:
    return first_difference(own, other, compare) if _is_like(own, other) else NotImplemented


@methods_of(tuple)
class Tuple(Sequence):
    def __len__(self: Any) -> Any:
        return _count(self) if is_fixed(self) else length_of(self)

    def __getitem__(self: Any, index: Any) -> Any:
        if isinstance(index, slice):
            is_known = is_fixed(self) and is_constant(index)
            return _pick(self, index) if is_known else _frozen(list(self)[index])
        place = place_of(index, len(self))
        return _pick(self, place) if is_fixed(self) else item_at(self, place)

    def __add__(self: Any, other: Any) -> Any:
        if not isinstance(other, tuple):
            return NotImplemented
        if is_fixed(self) and is_fixed(other) and len(self) + len(other) <= MOST_JOINED:
            return (*self, *other)
        return _frozen([*self, *other])

    def __mul__(self: Any, times: Any) -> Any:
        if not is_number(times):
            return NotImplemented
        if is_fixed(self) and is_constant(times) and len(self) * times <= MOST_JOINED:
            repeated: Any = ()
            for _ in unrolled(times):
                repeated += self
            return repeated
        return _frozen(list(self) * times)

    __rmul__ = __mul__


@methods_of(range)
class Range:
    def __len__(self: Any) -> Any:
        return range_length(self.start, self.stop, self.step)

    def __getitem__(self: Any, index: Any) -> Any:
        assume(not isinstance(index, slice), "a slice of a range")
        return self.start + place_of(index, len(self)) * self.step

    def __iter__(self: Any) -> Iterator[Any]:
        count = len(self)
        need(count >= 0, "a range is too long")
        for i in upto(count):
            if not is_constant(count) or count > 1000:
                c(None, "pc_burn(t)")
            yield pure(int, "{0} + {1} * {2}", self.start, i, self.step)

    def __contains__(self: Any, value: Any) -> Any:
        if not is_number(value):
            return value in list(self)
        inside = (
            self.start <= value < self.stop if self.step > 0 else self.stop < value <= self.start
        )
        return bool(inside and value == int(value) and (int(value) - self.start) % self.step == 0)

    def __eq__(self: Any, other: Any) -> Any:
        return list(self) == list(other) if isinstance(other, range) else NotImplemented

    def __ne__(self: Any, other: Any) -> Any:
        return list(self) != list(other) if isinstance(other, range) else NotImplemented
