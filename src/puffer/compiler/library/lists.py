"""Lists and deques."""

import collections
from collections.abc import Iterator
from typing import Any

from puffer.compiler.front import containers
from puffer.compiler.front.interpreter import Interpreter
from puffer.compiler.front.registry import implements, macro, methods_of, reads_lists, unsplit
from puffer.compiler.front.values import Single, Value
from puffer.compiler.library.intrinsics import (
    admit_all,
    admitted,
    assume,
    c,
    cell,
    changed,
    is_constant,
    is_fixed,
    is_number,
    is_sequence,
    item_at,
    length_of,
    names_in,
    need,
    new,
    place_of,
    pure,
    resized,
    unsupported,
    upto,
    whole,
)
from puffer.compiler.library.tuples import Sequence, span_of
from puffer.compiler.model.kinds import MOST_FIXED_LENGTH


@macro
def _of_items(cx: Interpreter, items: Single) -> Value:
    return containers.new_list(cx, cx.items(items))


@macro
def _new_list(cx: Interpreter, length: Value) -> Value:
    """One that is about to be given so many items."""
    is_short = length.is_constant and 0 <= length.constant <= MOST_FIXED_LENGTH
    return containers.new_container(cx, list, length.constant if is_short else None)


def _append_all(target: Any, source: Any, start: Any, step: Any, count: Any) -> None:
    admit_all(target, source)
    c(None, "pc_list_extend(t, {0}, {1}, {2}, {3}, {4})", target, source, start, step, count)


@implements(list)
@reads_lists(1)
def list_(items: Any = ()) -> Any:
    if type(items) is list:
        return items[:]
    if type(items) is tuple and is_fixed(items):
        return _of_items(items)
    made = new(list)
    c(None, "pc_list_reserve(t, {0}, {1})", made, len(items) if is_sequence(items) else 0)
    for item in items:
        made.append(item)
    return made


def swap(items: Any, i: Any, j: Any) -> None:
    c(None, "pc_swap(t, pc_storage({0}), {1}, {2})", changed(items), i, j)


@methods_of(list)
class List(Sequence):
    __len__ = length_of

    def __iter__(self: Any) -> Iterator[Any]:
        if names_in(self) is not None and len(self) <= 4:
            yield from names_in(self)
            return
        i = 0
        while i < len(self):
            yield item_at(self, i)
            i = pure(int, "{0} + 1", i)

    def __getitem__(self: Any, index: Any) -> Any:
        if not isinstance(index, slice):
            if names_in(self) is not None and is_constant(index):
                return names_in(self)[index]
            return item_at(self, place_of(index, len(self)))
        start, step, count = span_of(index, len(self))
        admit_all(made := _new_list(count), self)
        c(None, "pc_list_fill(t, {0}, {1}, {2}, {3}, {4})", made, self, start, step, count)
        return made

    @unsplit
    def __setitem__(self: Any, index: Any, value: Any) -> None:
        if isinstance(index, slice):
            _set_slice(self, index, list(value))
        else:
            place = place_of(index, len(self))
            c(None, "pc_store(t, pc_storage({0}), {1}, {2})", self, place, admitted(self, value))

    def __delitem__(self: Any, index: Any) -> None:
        if isinstance(index, slice):
            start, step, count = span_of(index, len(self))
            assume(step == 1, "deleting a slice that has a step")
        else:
            start, count = place_of(index, len(self)), 1
        c(None, "pc_list_delete(t, {0}, {1}, {2})", resized(self), start, count)

    @unsplit
    def append(self: Any, value: Any) -> None:
        c(None, "pc_list_append(t, {0}, {1})", resized(self), admitted(self, value))

    @reads_lists(1)
    def extend(self: Any, items: Any) -> None:
        if type(items) is list:
            _append_all(resized(self), items, 0, 1, len(items))
        else:
            for item in items:
                self.append(item)

    @unsplit
    def insert(self: Any, index: Any, value: Any) -> None:
        place = pure(int, "pc_slice_end({0}, {1}, 1)", whole(index), len(self))
        c(None, "pc_list_insert(t, {0}, {1}, {2})", resized(self), place, admitted(self, value))

    def pop(self: Any, index: Any = -1) -> Any:
        item = item_at(self, place_of(index, len(self)))
        del self[index]
        return item

    def remove(self: Any, value: Any) -> None:
        del self[self.index(value)]

    def clear(self: Any) -> None:
        c(None, "pc_list_clear(t, {0})", resized(self))

    def copy(self: Any) -> Any:
        return self[:]

    def reverse(self: Any) -> None:
        for i in upto(len(self) // 2):
            swap(self, i, len(self) - 1 - i)

    def sort(self: Any, *, key: Any = None, reverse: Any = False) -> None:
        ordered = sorted(self, key=key, reverse=reverse)
        for i in upto(len(self)):
            self[i] = ordered[i]

    def __add__(self: Any, other: Any) -> Any:
        if not isinstance(other, list):
            return NotImplemented
        assume(type(other) is list, "a subclass of list")
        made = _new_list(len(self) + len(other))
        c(None, "pc_list_reserve(t, {0}, {1})", made, len(self) + len(other))
        _append_all(made, self, 0, 1, len(self))
        _append_all(made, other, 0, 1, len(other))
        return made

    def __iadd__(self: Any, other: Any) -> Any:
        assume(not hasattr(other, "__radd__"), "+= between a list and an array")
        self.extend(other)
        return self

    def __mul__(self: Any, times: Any) -> Any:
        if not is_number(times):
            return NotImplemented
        total = len(self) * whole(times)
        made = _new_list(total)
        if is_constant(len(self)) and len(self) == 1:
            admit_all(made, self)
            c(None, "pc_list_fill(t, {0}, {1}, 0, 0, {2})", made, self, total)
        elif total:
            c(None, "pc_list_reserve(t, {0}, {1})", made, total)
            for _ in upto(whole(times)):
                _append_all(made, self, 0, 1, len(self))
        return made

    __rmul__ = __mul__

    def __imul__(self: Any, times: Any) -> Any:
        self[:] = self * times
        return self


def _set_slice(items: Any, part: Any, given: Any) -> None:
    start, step, count = span_of(part, len(items))
    if count == len(given):
        for i in upto(count):
            items[start + i * step] = given[i]
        return
    need(step == 1, "the lengths differ")
    given += items[start + count :]
    del items[start:]
    items += given


@implements(collections.deque)
@reads_lists(1)
def deque(iterable: Any = (), maxlen: Any = None) -> Any:
    need(maxlen is None or (isinstance(maxlen, int) and maxlen >= 0), "maxlen is no count")
    made = new(collections.deque)
    c(None, "pc_at({0})[PC_MAXLEN] = {1}", made, cell(maxlen if maxlen is None else whole(maxlen)))
    c(None, "pc_at({0})[PC_FIRST].tag = PC_INT", made)
    made.extend(iterable)
    return made


def _ring_place(ring: Any, index: Any) -> Any:
    return pure(int, "pc_deque_place({0}, {1})", ring, place_of(index, len(ring)))


@methods_of(collections.deque)
class Deque(Sequence):
    __len__ = length_of

    def __iter__(self: Any) -> Iterator[Any]:
        length, first = len(self), pure(int, "pc_at({0})[PC_FIRST].i", self)
        for i in upto(length):
            yield self[i]
            is_same = len(self) == length and pure(int, "pc_at({0})[PC_FIRST].i", self) == first
            need(is_same, "a deque changed during iteration")

    def __getitem__(self: Any, index: Any) -> Any:
        return item_at(self, _ring_place(self, index))

    @unsplit
    def __setitem__(self: Any, index: Any, value: Any) -> None:
        place = _ring_place(self, index)
        c(None, "pc_store(t, pc_storage({0}), {1}, {2})", self, place, admitted(self, value))

    def __delitem__(self: Any, index: Any) -> None:
        for i in range(place_of(index, len(self)) + 1, len(self)):
            self[i - 1] = self[i]
        self.pop()

    @property
    def maxlen(self: Any) -> Any:
        is_bounded = pure(bool, "pc_at({0})[PC_MAXLEN].tag == PC_INT", self)
        return pure(int, "pc_at({0})[PC_MAXLEN].i", self) if is_bounded else None

    @unsplit
    def append(self: Any, value: Any) -> None:
        c(None, "pc_deque_push(t, {0}, {1}, false)", resized(self), admitted(self, value))

    @unsplit
    def appendleft(self: Any, value: Any) -> None:
        c(None, "pc_deque_push(t, {0}, {1}, true)", resized(self), admitted(self, value))

    def pop(self: Any) -> Any:
        item = self[-1]
        c(None, "pc_deque_drop(t, {0}, false)", resized(self))
        return item

    def popleft(self: Any) -> Any:
        item = self[0]
        c(None, "pc_deque_drop(t, {0}, true)", resized(self))
        return item

    def extend(self: Any, items: Any) -> None:
        for item in list(items) if isinstance(items, collections.deque) else items:
            self.append(item)

    def extendleft(self: Any, items: Any) -> None:
        for item in list(items):
            self.appendleft(item)

    def rotate(self: Any, steps: Any = 1) -> None:
        for _ in upto(whole(steps) % max(len(self), 1)):
            self.appendleft(self.pop())

    def remove(self: Any, value: Any) -> None:
        del self[self.index(value)]

    def clear(self: Any) -> None:
        c(None, "pc_clear(t, {0}), pc_store_int(t, {0}, PC_FIRST, 0)", resized(self))

    def copy(self: Any) -> Any:
        return collections.deque(self, self.maxlen)

    def __iadd__(self: Any, other: Any) -> Any:
        self.extend(other)
        return self

    def __add__(self: Any, other: Any) -> Any:
        return unsupported("adding deques")

    __mul__ = __rmul__ = __imul__ = __add__
