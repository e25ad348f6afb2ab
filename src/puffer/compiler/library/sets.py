"""Sets. Each operation adds and removes members in the order that CPython's does."""

from collections.abc import Iterator
from typing import Any

from puffer.compiler.front.interpreter import Interpreter
from puffer.compiler.front.registry import implements, macro, methods_of, reads_lists
from puffer.compiler.front.values import Single
from puffer.compiler.library.dicts import NAN_KEY, key_cell
from puffer.compiler.library.intrinsics import (
    admit_all,
    admitted,
    assume,
    c,
    item_at,
    length_of,
    need,
    new,
    pure,
    resized,
    unsupported,
    upto,
)
from puffer.compiler.model.kinds import Kind

SETS = (set, frozenset)


def _made(cls: Any, items: Any = ()) -> Any:
    c(None, "pc_at({0})[PC_FINGER].tag = PC_INT, pc_set_clear(t, {0})", made := new(cls))
    return _update(made, items)


@implements(set)
@reads_lists(1)
def set_(items: Any = ()) -> Any:
    return _made(set, items)


@implements(frozenset)
@reads_lists(1)
def frozenset_(items: Any = ()) -> Any:
    return items if type(items) is frozenset else _made(frozenset, items)


def _add(members: Any, key: Any) -> None:
    key_cell(members, key)
    c(None, "pc_set_add(t, {site}, {0}, {1})", members, admitted(members, key), reason=NAN_KEY)


def _find(members: Any, key: Any) -> Any:
    return c(
        int, "pc_set_find(t, {site}, {0}, {1})", members, key_cell(members, key), reason=NAN_KEY
    )


def _discard(members: Any, key: Any) -> Any:
    place = _find(members, key)
    if place >= 0:
        c(None, "pc_set_delete(t, {0}, {1})", resized(members), place)
    return place >= 0


def _update(members: Any, items: Any) -> Any:
    if type(items) in SETS:
        admit_all(members, items)
        key_cell(members, None)
        c(None, "pc_set_merge(t, {site}, {0}, {1})", members, items, reason=NAN_KEY)
        return members
    assume(not isinstance(items, SETS), "a subclass of set")
    if type(items) is dict:
        c(None, "pc_set_expect(t, {0}, {1})", resized(members), len(items))
    for key in items:
        _add(members, key)
    return members


def _take_out(members: Any, items: Any) -> Any:
    if items is members:
        c(None, "pc_set_clear(t, {0})", resized(members))
        return members
    if type(items) in SETS and len(items) >> 3 > len(members):
        items = members.intersection(items)
    for key in items:
        _discard(members, key)
    c(None, "pc_set_tidy(t, {0})", resized(members))
    return members


def _between_sets(method: str) -> Any:
    def operator(self: Any, other: Any) -> Any:
        return getattr(self, method)(other) if type(other) in SETS else NotImplemented

    return operator


@macro
def _require_an_order(cx: Interpreter, members: Single) -> None:
    if any(atom.kind is Kind.OBJECT for atom in members.atom.node.rest.type):
        cx.unsupported("the order of a set of objects, which goes by their addresses")


@methods_of(frozenset)
class FrozenSet:
    __len__ = length_of

    def __iter__(self: Any) -> Iterator[Any]:
        _require_an_order(self)
        length, size = len(self), pure(int, "pc_table_size({0})", self)
        for place in upto(size):
            if pure(bool, "pc_members({0})[{1}].key.tag != 0", self, place):
                yield item_at(self, 2 * place + 1)
                need(len(self) == length, "a set changed during iteration")
                assume(pure(int, "pc_table_size({0})", self) == size, "changing a set in a loop")

    def __contains__(self: Any, key: Any) -> Any:
        return _find(self, key) >= 0

    def copy(self: Any) -> Any:
        return type(self)(self)

    def union(self: Any, *others: Any) -> Any:
        made = _made(type(self), self)
        for other in others:
            if other is not self:
                _update(made, other)
        return made

    def intersection(self: Any, other: Any) -> Any:
        if other is self:
            return _made(type(self), self)
        made = _made(type(self))
        if type(other) in SETS and len(other) > len(self):
            return _update(made, (key for key in self if key in other))
        return _update(made, (key for key in other if key in self))

    def difference(self: Any, other: Any) -> Any:
        if type(other) not in (set, frozenset, dict) or len(self) >> 2 > len(other):
            return _take_out(_made(type(self), self), other)
        return _made(type(self), (key for key in self if key not in other))

    def issubset(self: Any, other: Any) -> Any:
        members = other if type(other) in SETS else set(other)
        return all(key in members for key in self)

    def issuperset(self: Any, other: Any) -> Any:
        return all(key in self for key in other)

    def isdisjoint(self: Any, other: Any) -> Any:
        return not any(key in self for key in other)

    __or__: Any = _between_sets("union")
    __and__: Any = _between_sets("intersection")
    __sub__: Any = _between_sets("difference")
    __le__, __ge__ = map(_between_sets, ("issubset", "issuperset"))

    def __eq__(self: Any, other: Any) -> Any:
        if not isinstance(other, SETS):
            return NotImplemented
        return len(self) == len(other) and self <= other

    def __ne__(self: Any, other: Any) -> Any:
        return not self == other if isinstance(other, SETS) else NotImplemented

    def __lt__(self: Any, other: Any) -> Any:
        return self <= other and len(self) < len(other)

    def __gt__(self: Any, other: Any) -> Any:
        return self >= other and len(self) > len(other)


@methods_of(set)
class Set(FrozenSet):
    def add(self: Any, key: Any) -> None:
        _add(self, key)

    def discard(self: Any, key: Any) -> None:
        _discard(self, key)

    def remove(self: Any, key: Any) -> None:
        need(_discard(self, key), "the member is not there")

    def pop(self: Any) -> Any:
        _require_an_order(self)
        need(len(self), "the set is empty")
        place = c(int, "pc_set_next(t, {0})", resized(self))
        key = item_at(self, 2 * place + 1)
        c(None, "pc_set_delete(t, {0}, {1})", self, place)
        return key

    def clear(self: Any) -> None:
        c(None, "pc_set_clear(t, {0})", resized(self))

    @reads_lists(1)
    def update(self: Any, *others: Any) -> None:
        for other in others:
            _update(self, other)

    def difference_update(self: Any, other: Any) -> None:
        _take_out(self, other)

    def __ior__(self: Any, other: Any) -> Any:  # type: ignore[misc]
        return _update(self, other) if type(other) in SETS else NotImplemented

    def __isub__(self: Any, other: Any) -> Any:  # type: ignore[misc]
        return _take_out(self, other) if type(other) in SETS else NotImplemented

    def __iand__(self: Any, other: Any) -> Any:  # type: ignore[misc]
        return unsupported("&= on a set; write a = a & b")
