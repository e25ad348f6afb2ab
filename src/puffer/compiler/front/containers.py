"""The types of what containers hold, and the containers that are written out in the code."""

from collections.abc import Sequence
from typing import Any

from puffer.compiler.front.cells import Cells
from puffer.compiler.front.values import Single, Value
from puffer.compiler.model.kinds import CONTAINERS, MOST_FIXED_LENGTH, Kind
from puffer.compiler.model.types import Node, Ref, Slot, Text, Type

CELLS = {Kind.LIST: 2, Kind.DICT: 4, Kind.DEQUE: 4, Kind.SET: 4}  # as csrc/compiled/value.h says


def new_container(cx: Cells, cls: type, layout: Any = None) -> Single:
    """An empty one. It is given a `layout` if it is about to be filled in that way."""
    node = cx.new_node((CONTAINERS[cls], cls))
    cx.graph.allow_layout(node, layout)
    return Single(Ref(node), cx.pure("void *", f"pc_new_container(t, {CELLS[CONTAINERS[cls]]})"))


def new_list(cx: Cells, items: Sequence[Value]) -> Single:
    layout: Any = len(items) if len(items) <= MOST_FIXED_LENGTH else None
    if items and all(item.is_constant and item.type[0].cls is str for item in items):
        layout = tuple(item.constant for item in items)
    made = new_container(cx, list, layout)
    for item in items:
        cx.graph.widen(made.atom.node.rest, cx.storable(item))
    return _filled(cx, made, len(items), items)


def new_record(cx: Cells, pairs: dict[str, tuple[Value, Value]]) -> Single:
    """A dict of constant strings: each with the value for itself, and the value under it."""
    made = new_container(cx, dict, tuple(pairs))
    for name, (key, value) in pairs.items():
        cx.graph.widen(made.atom.node.keys, key.type)
        type = cx.storable(value)
        cx.graph.widen(cx.graph.named_item(made.atom.node, name), type)
    return _filled(cx, made, len(pairs), [part for pair in pairs.values() for part in pair])


def names_of(key: Value) -> Sequence[str] | None:
    """The strings that a key may equal, or None if it may be any."""
    names: list[str] = []
    for atom in key.type:
        if isinstance(atom, Text):
            if atom.options is None:
                return None
            names += [str(option) for option in atom.options if isinstance(option, str)]
        elif atom.kind is Kind.STR_ENUM:
            names.append(str.__str__(atom.value))  # type: ignore[attr-defined]
    return names


def value_slots(node: Node, key: Value | None) -> list[Slot]:
    """Those of a dict that `key` may lead to; all of them, for None."""
    names = None if key is None else names_of(key)
    if key is None or names is None:
        return [*node.items.values(), node.rest]
    slots = [node.item(name) for name in names]
    is_text = all(atom.cls is str for atom in key.type)
    return slots if is_text else [*slots, node.rest]


def type_in(cx: Cells, slots: Sequence[Slot]) -> Type:
    type: Type = ()
    for slot in slots:
        type = cx.graph.join(type, slot.type)
    return type


def _filled(cx: Cells, made: Single, length: int, cells: Sequence[Value]) -> Single:
    if not cells:
        return made
    storage = cx.new_cells([cx.box(cell) for cell in cells])
    return Single(
        made.atom, cx.pure("void *", f"pc_filled({{0}}, {length}, {{1}})", made.code, storage)
    )
