"""Dicts, with OrderedDict, defaultdict and Counter."""

import collections
from collections.abc import Iterator
from typing import Any, NamedTuple

from puffer.compiler.front import containers
from puffer.compiler.front.interpreter import Interpreter
from puffer.compiler.front.registry import implements, macro, methods_of, unsplit
from puffer.compiler.front.values import NOTHING, Single, Value, constant
from puffer.compiler.library.intrinsics import (
    ABSENT,
    assume,
    c,
    cell,
    length_of,
    need,
    new,
    present,
    resized,
    same,
    unsupported,
    upto,
)
from puffer.compiler.model.kinds import MOST_FIXED_ITEMS, Kind
from puffer.compiler.model.readers import ClassAttribute
from puffer.compiler.model.types import Atom, Fixed, Known, Ref, Type, atoms_in

NAN_KEY = "a NaN, or one of very many objects, as a key or in a set"


def require_hashable(cx: Interpreter, type: Type, depth: int = 0) -> None:
    for atom in atoms_in(type):
        is_tuple = atom.kind is Kind.TUPLE and depth < 8
        if is_tuple and isinstance(atom, Ref):
            require_hashable(cx, atom.node.rest.type, depth + 1)
        is_custom = isinstance(atom, Known | Fixed) and any(
            cx.has_own(Single(atom), name) for name in ("__eq__", "__hash__")
        )
        is_loose = (
            isinstance(atom, Known)
            and atom.kind is Kind.KNOWN
            and (
                ClassAttribute("__eq__").read(atom.cls) is not object.__eq__
                and atom.value is not None
            )
        )
        if is_custom or is_loose or (atom.kind >= Kind.TUPLE and not is_tuple):
            cx.unsupported(f"a {atom!r} as a key or in a set")


def _goes_by_identity(cx: Interpreter, atom: Atom) -> bool:
    return atom.kind is Kind.OBJECT and not any(
        cx.special(Single(atom), name) for name in ("__eq__", "__hash__")
    )


@macro
def key_cell(cx: Interpreter, container: Single, key: Single) -> Value:
    """As `cell`, for a key to look for."""
    node = container.atom.node
    type = key.type + (node.keys if container.atom.kind is Kind.DICT else node.rest).type
    objects: list[Any] = [atom for atom in type if _goes_by_identity(cx, atom)]
    for atom in objects:
        cx.graph.mark(atom.node, "is_compared")
    require_hashable(cx, tuple(atom for atom in type if atom not in objects))
    return cx.apply(cell, key)


@macro
def _names(cx: Interpreter, table: Single) -> Value:
    """The keys, if they are always the same few strings; otherwise None."""
    layout = table.atom.node.layout
    return constant(layout) if layout is not None and len(layout) <= MOST_FIXED_ITEMS else NOTHING


@macro
def _known_place(cx: Interpreter, table: Single, key: Single) -> Any:
    layout = table.atom.node.layout
    if layout is None or not key.is_constant or key.atom.cls is not str:
        return None
    return layout.index(key.constant) if key.constant in layout else -1


@macro
def _is_all_text(cx: Interpreter, table: Single, key: Single) -> bool:
    return all(atom.cls is str for atom in (key.atom, *table.atom.node.keys.type))


@macro
def _key_at(cx: Interpreter, table: Single, place: Single) -> Value:
    template = "pc_at(pc_storage({0}))[2 * {1}]"
    return cx.unbox(table.atom.node.keys.type, template, table.code, cx.payload(place))


@unsplit
@macro
def _value_at(cx: Interpreter, table: Single, place: Single, key: Value | None = None) -> Value:
    type = containers.type_in(cx, containers.value_slots(table.atom.node, key))
    return cx.unbox(type, "pc_at(pc_storage({0}))[2 * {1} + 1]", table.code, cx.payload(place))


@unsplit
@macro
def _admitted(cx: Interpreter, table: Single, key: Value, value: Value) -> Value:
    node, type = cx.writable(table), cx.storable(value)
    if key.is_constant and key.type[0].cls is str:
        cx.graph.named_item(node, key.constant)
    for place in range(len(containers.value_slots(node, key))):  # each write may merge nodes
        node = table.atom.node
        cx.graph.write(node, containers.value_slots(node, key)[place], type)
    return cx.apply(cell, value)


@macro
def _admitted_key(cx: Interpreter, table: Single, key: Single) -> Value:
    """For a key that was not found."""
    node, names = cx.writable(table), containers.names_of(key)
    if node.layout is not None and key.atom.cls is str and names and set(names) <= set(node.layout):
        cx.fail("a key is missing")  # it cannot be
    cx.graph.allow_layout(node, None)
    cx.graph.write(node, node.keys, cx.storable(key))
    return cx.apply(cell, key)


@macro
def record(cx: Interpreter, names: Single, values: Single) -> Value:
    return cx.new_dict(list(zip(cx.items(names), cx.items(values), strict=True)))


@macro
def _factory(cx: Interpreter, table: Single) -> Value:
    return cx.unbox(table.atom.node.factory.type, "pc_at({0})[PC_FACTORY]", table.code)


@macro
def _set_factory(cx: Interpreter, table: Single, factory: Single) -> None:
    cx.graph.widen(table.atom.node.factory, cx.storable(factory))
    cx.effect("pc_at({0})[PC_FACTORY] = {1}", table.code, cx.box(factory))


def _find(table: Any, key: Any) -> Any:
    place = _known_place(table, key)
    if place is not None:
        return place
    if _is_all_text(table, key):
        return c(int, "pc_dict_find_text(t, {0}, {1})", table, key)
    return c(int, "pc_dict_find(t, {site}, {0}, {1})", table, key_cell(table, key), reason=NAN_KEY)


def mapped(table: Any, function: Any) -> Any:
    """A dict of the same class and keys, with a function of each value."""
    names = _names(table)
    if names is not None and type(table) is dict:
        values: Any = ()
        for name in names:
            values = (*values, function(table[name]))
        return record(names, values)
    made = new(type(table))
    if type(table) is collections.defaultdict:
        _set_factory(made, _factory(table))
    for key, value in table.items():
        made[key] = function(value)
    return made


@unsplit
def _itself(value: Any) -> Any:
    return value


def _update(table: Any, source: Any) -> Any:
    for key, value in source.items() if isinstance(source, dict) else source:
        table[key] = value
    return table


@implements(dict)
def dict_(source: Any = ABSENT, /, **named: Any) -> Any:
    if source is ABSENT:
        return named
    assume(isinstance(source, dict) or not hasattr(source, "keys"), "a mapping that is not a dict")
    return _update(source.copy() if type(source) is dict else _update(new(dict), source), named)


@implements(collections.OrderedDict)
def ordered_dict(source: Any = (), /, **named: Any) -> Any:
    return _update(_update(new(collections.OrderedDict), dict(source)), named)


@implements(collections.defaultdict)
def default_dict(factory: Any = None, source: Any = ()) -> Any:
    need(factory is None or callable(factory), "the factory is not callable")
    _set_factory(made := new(collections.defaultdict), factory)
    return _update(made, source)


@implements(collections.Counter)
def counter(items: Any = ()) -> Any:
    made = new(collections.Counter)
    made.update(items)
    return made


def _entries(table: Any) -> Iterator[Any]:
    length = len(table)
    for place in upto(length):
        key = _key_at(table, place)
        yield place, key
        is_same = len(table) == length and same(_key_at(table, place), key)
        assume(is_same, "a dict whose keys change during iteration")


class View:
    __slots__ = ()

    def __len__(self: Any) -> Any:
        return len(self.table)

    def __eq__(self: Any, other: Any) -> Any:
        return unsupported("comparing the keys, values or items of a dict; make a set or list")

    __ne__ = __lt__ = __le__ = __gt__ = __ge__ = __getitem__ = __add__ = __eq__


class _Table(NamedTuple):
    table: Any


class Keys(View, _Table):
    __slots__ = ()

    def __iter__(self: Any) -> Any:
        return self.table.__iter__()

    def __contains__(self: Any, key: Any) -> Any:
        return key in self.table


class Values(View, _Table):
    __slots__ = ()

    def __iter__(self: Any) -> Iterator[Any]:
        for _, value in self.table.items():
            yield value

    def __contains__(self: Any, value: Any) -> Any:
        return any(same(own, value) for own in self)


class Items(View, _Table):
    __slots__ = ()

    def __iter__(self: Any) -> Iterator[Any]:
        table = self.table
        if _names(table) is not None:
            for name in _names(table):
                yield name, table[name]
        else:
            for place, key in _entries(table):
                yield key, _value_at(table, place)

    def __contains__(self: Any, pair: Any) -> Any:
        return any(same(own, pair) for own in self)


@methods_of(dict)
class Dict:
    __len__ = length_of

    @classmethod
    @unsplit
    def fromkeys(cls: Any, keys: Any, value: Any = None, /) -> Any:
        assume(cls in (dict, collections.OrderedDict), "fromkeys of this class")
        made = new(cls)
        for key in keys:
            made[key] = value
        return made

    def __iter__(self: Any) -> Any:
        return _names(self) if _names(self) is not None else (key for _, key in _entries(self))

    def __contains__(self: Any, key: Any) -> Any:
        return _find(self, key) >= 0

    def __getitem__(self: Any, key: Any) -> Any:
        place = _find(self, key)
        if place >= 0:
            return _value_at(self, place, key)
        if type(self) is collections.Counter:
            return 0
        need(
            type(self) is collections.defaultdict and _factory(self) is not None, "a key is missing"
        )
        self[key] = value = _factory(self)()
        return value

    @unsplit
    def __setitem__(self: Any, key: Any, value: Any) -> None:
        place = _find(self, key)
        if place >= 0:
            template = "pc_store(t, pc_storage({0}), 2 * {1} + 1, {2})"
            c(None, template, self, place, _admitted(self, key, value))
        else:
            _append(self, key, lambda own: _admitted(self, own, value))

    def __delitem__(self: Any, key: Any) -> None:
        if type(self) is not collections.Counter or key in self:
            self.pop(key)

    def get(self: Any, key: Any, default: Any = None, /) -> Any:
        place = _find(self, key)
        return _value_at(self, place, key) if place >= 0 else default

    def setdefault(self: Any, key: Any, default: Any = None, /) -> Any:
        if key not in self:
            self[key] = default
        return self[key]

    def pop(self: Any, key: Any, default: Any = ABSENT, /) -> Any:
        place = _find(self, key)
        if place < 0:
            return present(default, "a key is missing")
        value = _value_at(self, place, key)
        c(None, "pc_dict_delete(t, {0}, {1})", resized(self), place)
        return value

    def popitem(self: Any) -> Any:
        need(len(self), "the dict is empty")
        key = _key_at(self, len(self) - 1)
        return key, self.pop(key)

    def update(self: Any, source: Any = (), /, **named: Any) -> None:
        assume(
            isinstance(source, dict) or not hasattr(source, "keys"), "a mapping that is not a dict"
        )
        _update(_update(self, source), named)

    def clear(self: Any) -> None:
        c(None, "pc_clear(t, {0}), pc_dict_reindex(t, {0})", resized(self))

    def copy(self: Any) -> Any:
        return mapped(self, _itself)

    def keys(self: Any) -> Any:
        return Keys(self)

    def values(self: Any) -> Any:
        return Values(self)

    def items(self: Any) -> Any:
        return Items(self)

    def __or__(self: Any, other: Any) -> Any:
        assume(type(self) is dict and type(other) is dict, "| between these classes")
        return _update(self.copy(), other)

    def __ior__(self: Any, other: Any) -> Any:
        assume(type(self) is dict, "|= on this class")
        return _update(self, other)

    def __eq__(self: Any, other: Any) -> Any:
        if not isinstance(other, dict):
            return NotImplemented
        assume(type(self) is dict or type(other) is dict, "== between these classes")
        return len(self) == len(other) and all(
            key in other and same(value, other[key]) for key, value in self.items()
        )

    def __ne__(self: Any, other: Any) -> Any:
        return not self == other if isinstance(other, dict) else NotImplemented


def _append(table: Any, key: Any, admit: Any) -> None:
    c(None, "pc_dict_append(t, {0}, {1}, {2})", table, _admitted_key(table, key), admit(key))


@methods_of(collections.defaultdict)
class DefaultDict(Dict):
    default_factory = property(_factory)


@methods_of(collections.OrderedDict)
class OrderedDict(Dict):
    def popitem(self: Any, last: Any = True) -> Any:
        need(len(self), "the dict is empty")
        key = _key_at(self, len(self) - 1 if last else 0)
        return key, self.pop(key)

    def move_to_end(self: Any, key: Any) -> None:
        place = _find(self, key)
        need(place >= 0, "a key is missing")
        own = _key_at(self, place)
        self[own] = self.pop(own)


@methods_of(collections.Counter)
class Counter(Dict):
    def update(self: Any, items: Any = (), /) -> None:  # type: ignore[override]
        assume(not hasattr(items, "keys"), "counting from a mapping")
        for item in items:
            self[item] += 1

    def most_common(self: Any, n: Any = None) -> Any:
        ordered = sorted(self.items(), key=lambda pair: pair[1], reverse=True)
        return ordered if n is None else ordered[: max(n, 0)]
