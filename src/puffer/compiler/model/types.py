"""Types. A type is a tuple of atoms with distinct keys: the union of what a value may be."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from puffer.compiler.model.kinds import (
    MISSING,
    RECORDS,
    SCALARS,
    TEXTS,
    Key,
    Kind,
    known_key,
)


class Atom:
    """One member of a union. `cls` is what `type` gives for its values."""

    __slots__ = ("cls", "key")
    cls: type
    key: Key

    @property
    def kind(self) -> Kind:
        return self.key[0]

    def __repr__(self) -> str:
        return self.cls.__name__


Type = tuple[Atom, ...]  # the empty one has no values


class Scalar(Atom):
    """A number or a bool, Python's or NumPy's. `value` is None unless it is always the same."""

    __slots__ = ("value",)

    def __init__(self, cls: type, value: Any = None) -> None:
        self.cls, self.key, self.value = cls, (SCALARS[cls],), value


class Text(Atom):
    """A str or bytes. `options` are the values that it may have, or None for any."""

    __slots__ = ("options",)

    def __init__(self, cls: type, options: tuple[Any, ...] | None = None) -> None:
        self.cls, self.key, self.options = cls, (TEXTS[cls],), options


class Known(Atom):
    """One object that the compiler holds itself, such as None, a class or a function."""

    __slots__ = ("value",)

    def __init__(self, value: Any) -> None:
        self.cls, self.key, self.value = type(value), known_key(value), value

    def __reduce__(self) -> tuple[Any, ...]:
        return Known, (self.value,)  # its class may have no name to be found by

    def __repr__(self) -> str:
        return "None" if self.value is None else self.cls.__name__


class Fixed(Atom):
    """A tuple of a known length, a named tuple or a record, with a type for each item."""

    __slots__ = ("items",)

    def __init__(self, cls: type, items: tuple[Type, ...]) -> None:
        self.cls, self.items = cls, items
        self.key = (Kind.RECORD if cls in RECORDS else Kind.TUPLE, cls, len(items))


@dataclass(eq=False)
class Slot:
    """A place that holds values: a field, a container's items, a variable of a module."""

    type: Type = ()
    written: bool = False  # by compiled code


class Node:
    """Objects that may be taken for one another, and what they hold.

    Two nodes become one when a value may be from either, so an object belongs to exactly one.

    Attributes:
        fields: An object's attributes that the code reads or writes, by name or by `Reader`.
        items: A dict's values by string key, for some or none of its keys.
        rest: Every other value of a dict, and the items of other containers.
        keys: A dict's keys.
        factory: A defaultdict's `default_factory`.
        layout: If all the dicts always have the same strings for keys, or all the lists for items,
            those in order. If all the sequences always have the same length, that. Otherwise None.
        written: Compiled code may change the objects.
        is_made: Compiled code makes some of them.
        first_fields: Those that every object that it makes has, once `__init__` is over.
        is_compared: Compiled code asks whether one of them `is` another.
        is_private: Some belong to one env, as against the script or all the envs.
    """

    def __init__(self, key: Key) -> None:
        self.key = key
        self.fields: dict[Any, Slot] = {}
        self.items: dict[str, Slot] = {}
        self.rest, self.keys, self.factory = Slot(), Slot(), Slot()
        self.layout: Any = MISSING  # until it has an object
        self.written = self.is_made = self.is_compared = self.is_private = False
        self.first_fields: frozenset[str] | None = None
        self.merged_into: Node | None = None

    def slots(self) -> list[Slot]:
        return [*self.fields.values(), *self.items.values(), self.rest, self.keys, self.factory]

    def find(self) -> "Node":
        node = self
        while node.merged_into is not None:
            node = node.merged_into
        return node

    def item(self, key: Any) -> Slot:
        return self.items.get(key, self.rest)

    def stored_fields(self) -> list[Any]:
        """The fields that have a cell, in the cells' order."""
        return [key for key, slot in self.fields.items() if not is_constant(slot.type)]


class Ref(Atom):
    """A container, a tuple of any length, a random generator or another object."""

    __slots__ = ("_node",)

    def __init__(self, node: Node) -> None:
        self.key, self._node = node.key, node
        self.cls = node.key[1] if len(node.key) > 1 else tuple

    @property
    def node(self) -> Node:
        self._node = node = self._node.find()
        return node


class Array(Atom):
    """A NumPy array. A size in `shape` is None if it varies. Views share their parent's node.

    `is_dense`: it is known to be C-contiguous, so its strides follow from its shape.
    """

    __slots__ = ("_node", "dtype", "is_dense", "shape")

    def __init__(
        self, dtype: np.dtype, shape: tuple[int | None, ...], is_dense: bool, node: Node
    ) -> None:
        self.cls, self.key = np.ndarray, (Kind.ARRAY, dtype, len(shape))
        self.dtype, self.shape, self.is_dense, self._node = dtype, shape, is_dense, node

    @property
    def node(self) -> Node:
        self._node = node = self._node.find()
        return node

    def __repr__(self) -> str:
        return f"{len(self.shape)}-d array of {self.dtype}"


NONE, UNSET = Known(None), Known(MISSING)


def is_constant(type: Type) -> bool:
    """Whether the type has one value."""
    if len(type) != 1:
        return False
    atom = type[0]
    if isinstance(atom, Scalar):
        return atom.value is not None
    if isinstance(atom, Text):
        return atom.options is not None and len(atom.options) == 1
    if isinstance(atom, Fixed):
        return all(map(is_constant, atom.items))
    return isinstance(atom, Known)


def constant_of(type: Type) -> Any:
    """The one value of a type that `is_constant`."""
    atom: Any = type[0]
    if isinstance(atom, Text):
        return atom.cls((atom.options or ())[0])
    if isinstance(atom, Fixed):
        return build(atom.cls, [constant_of(item) for item in atom.items])
    return atom.value


def build(cls: Any, parts: list[Any]) -> Any:
    """A tuple, named tuple or record from its parts."""
    return cls(*parts) if cls in RECORDS else tuple.__new__(cls, parts)


def same_bits(first: Any, second: Any) -> bool:
    """For two scalars of one class: 0.0 is not -0.0, and a NaN is itself."""
    if isinstance(first, float | np.floating):
        return np.float64(first).tobytes() == np.float64(second).tobytes()
    return bool(first == second)


def general(type: Type) -> Type:
    """The type without what it says of its numbers' values."""
    return tuple(
        Scalar(atom.cls)
        if isinstance(atom, Scalar)
        else Fixed(atom.cls, tuple(map(general, atom.items)))
        if isinstance(atom, Fixed)
        else atom
        for atom in type
    )


def atoms_in(type: Type) -> Iterator[Atom]:
    """The members of a union, and those of its tuples' items."""
    for atom in type:
        yield atom
        if isinstance(atom, Fixed):
            for item in atom.items:
                yield from atoms_in(item)


def nodes_in(type: Type) -> list[Node]:
    return [atom.node for atom in atoms_in(type) if isinstance(atom, Ref | Array)]


def reachable(types: Iterable[Type]) -> list[Node]:
    """The nodes of all that values of these types may lead to."""
    found = list(dict.fromkeys(node for type in types for node in nodes_in(type)))
    seen = set(found)
    for node in found:
        for slot in node.slots():
            for child in nodes_in(slot.type):
                if child not in seen:
                    seen.add(child)
                    found.append(child)
    return found
