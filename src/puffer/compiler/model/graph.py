"""The types of all that an env holds. They start as its live samples show them, and only widen."""

import collections
from collections.abc import Callable, Collection, Iterable
from functools import partial
from typing import Any

from puffer.compiler.model.kinds import (
    MISSING,
    MOST_FIXED_ITEMS,
    MOST_FIXED_LENGTH,
    Kind,
    key_of,
    owner_of,
    parts_of,
)
from puffer.compiler.model.program import Outside
from puffer.compiler.model.readers import Reader, read_field
from puffer.compiler.model.types import (
    UNSET,
    Array,
    Atom,
    Fixed,
    Known,
    Node,
    Ref,
    Scalar,
    Slot,
    Text,
    Type,
    same_bits,
)

MOST_OPTIONS = 32  # strings that a type lists
MOST_NAMED_ITEMS = 128  # keys of a dict that have a type of their own


class Graph:
    """`changes` counts the widenings, so a pass that leaves it alone saw the final types.

    Merging nodes and sampling contents are queued, so no slot is replaced while it is in use.
    """

    def __init__(self) -> None:
        self.changes = 0
        self.root = Slot()
        self.outside: dict[tuple[int, Reader], Outside] = {}
        self._queue: collections.deque[Callable[[], Any]] = collections.deque()
        self._node_of: dict[int, tuple[Any, Node]] = {}  # by the id of a sample
        self._samples: dict[Node, list[tuple[Any, bool]]] = {}  # each with whether it is shared
        self._shared: Collection[int] = ()

    def observe(self, roots: Iterable[Any], shared: Collection[int]) -> None:
        """Widen the types to fit `roots` as they are now. `shared` has ids of shared objects."""
        self._node_of, self._samples, self._shared = {}, {}, shared
        for holder, reader, slot in self.outside.values():
            self._sample_into(slot, reader.read(holder), True)
        for root in roots:
            self._sample_into(self.root, root, False)
        self._settle()

    def samples(self, node: Node) -> list[Any]:
        return [sample for sample, _ in self._samples.get(node, ())]

    def join(self, first: Type, second: Type) -> Type:
        """The union of two types. It is `first` itself if that covers both."""
        joined = self._join(first, second)
        self._settle()
        return joined

    def widen(self, slot: Slot, type: Type) -> None:
        self._widen(slot, type)
        self._settle()

    def write(self, node: Node, slot: Slot, type: Type) -> None:
        self.mark(slot, "written")
        self.mark(node, "written")
        self.widen(slot, type)

    def mark(self, subject: Node | Slot, flag: str) -> None:
        if not getattr(subject, flag):
            setattr(subject, flag, True)
            self.changes += 1

    def field(self, node: Node, key: Any) -> Slot:
        if key not in node.fields:
            self._add_field(node, key)
            self._settle()
        return node.find().fields[key]

    def made_with(self, node: Node, names: frozenset[str]) -> None:
        """Compiled code may come upon a new object of which only these fields are set."""
        self._made_with(node, names)
        self._settle()

    def _made_with(self, node: Node, names: frozenset[str]) -> None:
        node.first_fields = names if node.first_fields is None else names & node.first_fields
        for key, slot in node.fields.items():
            if key not in names:
                self._widen(slot, (UNSET,))

    def named_item(self, node: Node, key: str) -> Slot:
        """The slot for a dict's values under `key`: one of their own, if there is room."""
        if key not in node.items and len(node.items) < MOST_NAMED_ITEMS:
            node.items[key] = Slot(node.rest.type)
            self.changes += 1
        return node.item(key)

    def read_outside(self, holder: Any, reader: Reader) -> Slot:
        key = id(holder), reader
        if key not in self.outside:
            self.outside[key] = Outside(holder, reader, Slot())
            self._sample_into(self.outside[key].slot, reader.read(holder), True)
            self._settle()
        return self.outside[key].slot

    def allow_layout(self, node: Node, layout: Any) -> None:
        if node.layout is not MISSING and node.layout != layout:
            lengths = {len(one) if type(one) is tuple else one for one in (node.layout, layout)}
            layout = lengths.pop() if len(lengths) == 1 and node.key[0] is Kind.LIST else None
        if node.layout != layout:
            node.layout = layout
            self.changes += 1

    def _settle(self) -> None:
        while self._queue:
            self._queue.popleft()()

    def _widen(self, slot: Slot, type: Type) -> None:
        if (joined := self._join(slot.type, type)) is not slot.type:
            slot.type = joined
            self.changes += 1

    def _join(self, first: Type, second: Type) -> Type:
        if first is second:
            return first
        for atom in second:
            for place, own in enumerate(first):
                if own.key == atom.key:
                    if (both := self._join_atoms(own, atom)) is not own:
                        first = (*first[:place], both, *first[place + 1 :])
                    break
            else:
                first = (*first, atom)
        return first

    def _join_atoms(self, own: Atom, other: Any) -> Atom:
        if isinstance(own, Scalar):
            is_covered = own.value is None or (
                other.value is not None and same_bits(own.value, other.value)
            )
            return own if is_covered else Scalar(own.cls)
        if isinstance(own, Text):
            if own.options is None:
                return own
            options = tuple(dict.fromkeys(own.options + (other.options or ())))
            if other.options is None or len(options) > MOST_OPTIONS:
                return Text(own.cls)
            return own if len(options) == len(own.options) else Text(own.cls, options)
        if isinstance(own, Fixed):
            items = tuple(map(self._join, own.items, other.items))
            return own if items == own.items else Fixed(own.cls, items)
        if isinstance(own, Ref | Array) and own.node is not other.node:
            self._queue.append(partial(self._merge, own.node, other.node))
        if isinstance(own, Array):
            shape = tuple(
                a if a == b else None for a, b in zip(own.shape, other.shape, strict=True)
            )
            is_dense = own.is_dense and other.is_dense
            if (shape, is_dense) != (own.shape, own.is_dense):
                return Array(own.dtype, shape, is_dense, own.node)
        return own

    def _merge(self, node: Node, other: Node) -> None:
        node, other = node.find(), other.find()
        if node is other:
            return
        self.changes += 1
        for key in other.fields:
            if key not in node.fields:
                self._add_field(node, key)
        for key in other.items:
            node.items.setdefault(key, Slot(node.rest.type))
        pairs = [(node.fields[key], slot) for key, slot in other.fields.items()]
        pairs += [(slot, other.item(key)) for key, slot in node.items.items()]
        pairs += [(node.rest, other.rest), (node.keys, other.keys), (node.factory, other.factory)]
        for own, theirs in pairs:
            own.written |= theirs.written
            self._widen(own, theirs.type)
        samples = self._samples.pop(other, [])
        self._samples.setdefault(node, []).extend(samples)
        for key, slot in list(node.fields.items()):
            if key not in other.fields:
                self._sample_field(slot, key, samples, other)
        if other.first_fields is not None:
            self._made_with(node, other.first_fields)
        if other.layout is not MISSING:
            self.allow_layout(node, other.layout)
        for flag in ("written", "is_made", "is_compared", "is_private"):
            setattr(node, flag, getattr(node, flag) or getattr(other, flag))
        other.merged_into = node

    def _add_field(self, node: Node, key: Any) -> None:
        node.fields[key] = slot = Slot()
        self._sample_field(slot, key, self._samples.get(node, []), node)
        self.changes += 1

    def _sample_field(
        self, slot: Slot, key: Any, samples: list[tuple[Any, bool]], node: Node
    ) -> None:
        for sample, is_shared in list(samples):
            self._sample_into(slot, read_field(sample, key), is_shared)
        if node.first_fields is not None and key not in node.first_fields:
            self._widen(slot, (UNSET,))

    def _sample_into(self, slot: Slot, value: Any, is_shared: bool) -> None:
        self._widen(slot, (self._atom_of(value, slot.type, is_shared),))

    def _atom_of(self, value: Any, likely: Type, is_shared: bool) -> Atom:
        """`likely` offers nodes, which saves making one and merging it."""
        key = key_of(value)
        kind = key[0]
        if kind <= Kind.INT_ENUM or kind is Kind.STR_ENUM:
            return Known(value)
        if kind < Kind.STR:
            return Scalar(type(value), value)
        if kind < Kind.TUPLE:
            return Text(type(value), (value,))
        like: Any = next((atom for atom in likely if atom.key == key), None)
        if kind <= Kind.RECORD and len(key) > 1:
            parts = parts_of(value)
            hints = like.items if like else [()] * len(parts)
            pairs = zip(parts, hints, strict=True)
            return Fixed(type(value), tuple((self._atom_of(*pair, is_shared),) for pair in pairs))
        owner = owner_of(value) if kind is Kind.ARRAY else value
        if id(owner) not in self._node_of:
            node = like.node if like else Node(key)
            is_shared = is_shared or id(owner) in self._shared
            node.is_private |= not is_shared
            self._node_of[id(owner)] = owner, node
            self._queue.append(partial(self._sample_contents, node, value, is_shared))
        node = self._node_of[id(owner)][1].find()
        if kind is Kind.ARRAY:
            return Array(value.dtype, value.shape, value.flags.c_contiguous, node)
        return Ref(node)

    def _sample_contents(self, node: Node, value: Any, is_shared: bool) -> None:
        node = node.find()
        kind = node.key[0]
        self._samples.setdefault(node, []).append((value, is_shared))
        if kind is Kind.OBJECT:
            for key, slot in list(node.fields.items()):
                self._sample_into(slot, read_field(value, key), is_shared)
        elif kind is Kind.DICT:
            is_record = len(value) <= MOST_NAMED_ITEMS and all(type(key) is str for key in value)
            self.allow_layout(node, tuple(value) if is_record else None)
            for key, item in value.items():
                self._sample_into(node.keys, key, is_shared)
                slot = self.named_item(node, key) if is_record else node.item(key)
                self._sample_into(slot, item, is_shared)
            if type(value) is collections.defaultdict:
                self._sample_into(node.factory, value.default_factory, is_shared)
        elif kind not in (Kind.ARRAY, Kind.RAW):
            is_short = kind is not Kind.SET and len(value) <= MOST_FIXED_ITEMS
            has_length = is_short or (kind is Kind.LIST and len(value) <= MOST_FIXED_LENGTH)
            is_names = kind is Kind.LIST and 0 < len(value) <= MOST_NAMED_ITEMS
            if is_names and all(type(item) is str for item in value):
                self.allow_layout(node, tuple(value))
            else:
                self.allow_layout(node, len(value) if has_length else None)
            for item in value:
                self._sample_into(node.rest, item, is_shared)
