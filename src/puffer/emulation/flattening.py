"""Builds flat rows from a batch of nested observations: the inverse of `unflatten`."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from puffer.core.values import (
    BadData,
    Path,
    brief,
    dotted,
    exact_array,
    field_array,
    subscripts,
)
from puffer.emulation.observations import ObservationLayout
from puffer.emulation.tree import Node
from puffer.errors import InvalidValue


def flatten(layout: ObservationLayout, nested: Any) -> np.ndarray:
    try:
        return flat_rows(layout, nested)
    except BadData as error:
        raise InvalidValue(f"flatten was given {error}") from None


def flat_rows(layout: ObservationLayout, nested: Any) -> np.ndarray:
    """The first field sets the leading dimensions, and every other must have the same."""
    rows = None
    for path, value in _leaves(layout, nested):
        field, label = layout.fields[path], f"observation{subscripts(path)}"
        shape = field.box.shape
        array = field_array(value, field.kind, shape, label)
        if rows is None:
            leading = array.shape[: max(array.ndim - len(shape), 0)]
            rows = np.zeros((*leading, *layout.space.shape), layout.space.dtype)
        layout.view(rows, path)[...] = exact_array(array, leading + shape, field.dtype, label)
    assert rows is not None
    return rows


def _leaves(layout: ObservationLayout, nested: Any) -> Iterator[tuple[Path, Any]]:
    if layout.is_plain or layout.is_nested_alike:
        return _walk(layout.trees[0], nested)
    keys = [dotted(path) or "observation" for path in layout.fields]
    return zip(layout.fields, _values(nested, keys, (), "observation"), strict=True)


def _walk(node: Node, value: Any) -> Iterator[tuple[Path, Any]]:
    if node.box is not None:
        yield node.path, value
        return
    keys = [child.path[-1] for child in node.children]
    if node.kind == "dict":
        parts = _values(value, keys, node.dropped, node.label)
    elif node.kind == "oneof":
        index, branches = _entries(value, 2, node.label)
        parts = [index, *_entries(branches, len(keys) - 1, f"{node.label}[1]")]
    elif isinstance(value, tuple | list) and len(value) == len(keys) + len(node.dropped):
        parts = [value[key] for key in keys]
    else:
        parts = _entries(value, len(keys), node.label)
    for child, part in zip(node.children, parts, strict=True):
        yield from _walk(child, part)


def _values(value: Any, keys: list[Any], dropped: tuple[Any, ...], label: str) -> list[Any]:
    if not isinstance(value, Mapping) or value.keys() - set(dropped) != set(keys):
        found = f"the keys {list(value)}" if isinstance(value, Mapping) else brief(value)
        raise BadData(f"{found} for {label}, which must be a dict with the keys {keys}")
    return [value[key] for key in keys]


def _entries(value: Any, count: int, label: str) -> list[Any]:
    if not isinstance(value, tuple | list) or len(value) != count:
        raise BadData(f"{label} = {brief(value)}, but it must be a tuple of {count}")
    return list(value)
