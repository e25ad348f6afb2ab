"""Where each part of an observation lies in a flat row, and the way back."""

import math
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from gymnasium.spaces import Box, Discrete

from puffer.core.values import Path, decode_text, dotted
from puffer.emulation.tree import Kind, Node
from puffer.errors import InvalidType, InvalidValue


@dataclass(frozen=True)
class Field:
    """One array in a row. A "discrete" one holds categories, and a "text" one padded UTF-8."""

    path: Path
    kind: Kind
    box: Box
    offset: int  # bytes

    @property
    def dtype(self) -> np.dtype:
        return np.dtype(self.box.dtype)

    @property
    def nbytes(self) -> int:
        return math.prod(self.box.shape) * self.dtype.itemsize


class ObservationLayout:
    """The row that holds any of `trees`, one for each kind of agent.

    Leaves with the same path share a field, which is padded with zeros to fit the largest.
    """

    def __init__(self, trees: Sequence[Node]) -> None:
        self.trees = tuple(trees)
        sharers: dict[Path, list[Node]] = {}
        for node in (node for tree in trees for node in tree.walk() if node.box is not None):
            sharers.setdefault(node.path, []).append(node)
        self.fields: dict[Path, Field] = {}
        end = 0
        for path, nodes in sharers.items():
            box = _enclosing([node.box for node in nodes if node.box is not None])
            kind = nodes[0].kind if all(node.kind == nodes[0].kind for node in nodes) else "box"
            self.fields[path] = Field(path, kind, box, _aligned(end, np.dtype(box.dtype)))
            end = self.fields[path].offset + self.fields[path].nbytes
        if end == 0:
            raise InvalidValue("the observation holds no values")
        self._end = end
        dtypes = {field.dtype for field in self.fields.values()}
        self.is_record = len(dtypes) > 1  # the row is raw bytes
        self.is_plain = all(isinstance(tree.space, Box) for tree in trees)  # the row is the Box
        unshared = {path for path, nodes in sharers.items() if len(nodes) < len(trees)}
        choices = [node for tree in trees for node in tree.walk() if node.kind == "oneof"]
        self._optional = unshared | {part.path for node in choices for part in node.walk()}
        self.is_nested_alike = not unshared

    @cached_property
    def space(self) -> Box:
        """The space of one row."""
        fields = list(self.fields.values())
        if self.is_plain:
            return fields[0].box
        if self.is_record:
            widest = max((field.dtype for field in fields), key=lambda dtype: dtype.itemsize)
            return Box(0, 255, (_aligned(self._end, widest),), np.uint8)
        boxes = [self.bounds(path) for path in self.fields]
        low = np.concatenate([box.low.ravel() for box in boxes])
        high = np.concatenate([box.high.ravel() for box in boxes])
        return Box(low, high, dtype=fields[0].dtype.type)

    def bounds(self, path: Path) -> Box:
        """What a field can hold. That includes zeros if some observations leave it out."""
        box = self.fields[path].box
        if path not in self._optional:
            return box
        zeros = np.zeros_like(box.low)
        low, high = np.asarray(np.minimum(box.low, zeros)), np.asarray(np.maximum(box.high, zeros))
        return Box(low, high, box.shape, zeros.dtype.type)

    def unflatten(self, rows: Any) -> Any:
        """Views of `rows`, NumPy or torch with any leading dimensions, nested like the space."""
        rows = self._checked(rows)
        if self.is_nested_alike:
            return self._views(self.trees[0], rows)
        return {dotted(path) or "observation": self.view(rows, path) for path in self.fields}

    def view(self, rows: Any, path: Path) -> Any:
        """One field of `rows`."""
        if self.is_plain:
            return rows
        field = self.fields[path]
        unit = 1 if self.is_record else field.dtype.itemsize
        part = rows[..., field.offset // unit : (field.offset + field.nbytes) // unit]
        if self.is_record:
            library = np if isinstance(rows, np.ndarray) else sys.modules["torch"]
            part = part.view(getattr(library, field.dtype.name))
        return part.reshape((*rows.shape[:-1], *field.box.shape))

    def own(self, node: Node, row: np.ndarray) -> Any:
        """The value of `node.space` that one row holds, as a copy."""
        if node.kind == "dict":
            return {child.path[-1]: self.own(child, row) for child in node.children}
        if node.kind == "tuple":
            return tuple(self.own(child, row) for child in node.children)
        if node.kind == "oneof":
            index = self.own(node.children[0], row)
            return index, self.own(node.children[1 + index], row)
        assert node.box is not None
        stored, shape = self.view(np.asarray(row), node.path), node.box.shape
        if stored.ndim == len(shape):
            value = np.array(stored[tuple(map(slice, shape))], node.box.dtype)
        else:
            value = np.array(stored[: math.prod(shape)].reshape(shape), node.box.dtype)
        if node.kind == "text":
            return decode_text(value)
        return value[()] if isinstance(node.space, Discrete) else value

    def own_batch(self, node: Node, rows: np.ndarray) -> Any:
        """The value of Gymnasium's batched `node.space` that `rows` hold. Arrays are views."""
        if node.kind == "dict":
            return {child.path[-1]: self.own_batch(child, rows) for child in node.children}
        if node.kind == "tuple":
            return tuple(self.own_batch(child, rows) for child in node.children)
        if node.kind in ("oneof", "text"):
            return tuple(self.own(node, row) for row in rows)
        return self.view(rows, node.path)

    def _views(self, node: Node, rows: Any) -> Any:
        parts = [self._views(child, rows) for child in node.children]
        if node.kind == "dict":
            return {child.path[-1]: part for child, part in zip(node.children, parts, strict=True)}
        if node.kind == "oneof":
            return parts[0], tuple(parts[1:])
        return tuple(parts) if node.kind == "tuple" else self.view(rows, node.path)

    def _checked(self, rows: Any) -> Any:
        torch = sys.modules.get("torch")
        is_tensor = torch is not None and isinstance(rows, torch.Tensor)
        if not is_tensor:
            rows = np.asarray(rows)
        shape = self.space.shape
        if tuple(rows.shape)[max(rows.ndim - len(shape), 0) :] != shape:
            raise InvalidValue(f"unflatten needs rows of shape {shape}, not {tuple(rows.shape)}")
        if not self.is_record:
            return rows
        if str(rows.dtype).removeprefix("torch.") != "uint8":
            raise InvalidType(
                f"these rows are records of bytes, so unflatten needs uint8, not {rows.dtype}; "
                "unflatten first and convert the fields afterwards"
            )
        if is_tensor:
            return rows if rows.stride(-1) == 1 else rows.contiguous()
        return rows if rows.strides[-1] == 1 else np.ascontiguousarray(rows)


def _aligned(offset: int, dtype: np.dtype) -> int:
    return -(-offset // dtype.itemsize) * dtype.itemsize


def padded(array: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """`array` with zeros after it on each axis. It is flattened first if the ranks differ."""
    if array.ndim != len(shape):
        array = array.ravel()
    result = np.zeros(shape, array.dtype)
    result[tuple(map(slice, array.shape))] = array
    return result


def _enclosing(boxes: list[Box]) -> Box:
    if all(box == boxes[0] for box in boxes[1:]):
        return boxes[0]
    shapes = [box.shape for box in boxes]
    if len({len(shape) for shape in shapes}) > 1:
        shapes = [(math.prod(shape),) for shape in shapes]
    shape = tuple(map(max, zip(*shapes, strict=True)))
    dtype = np.result_type(*(box.low.dtype for box in boxes))
    low = np.min([padded(box.low, shape) for box in boxes], axis=0)
    high = np.max([padded(box.high, shape) for box in boxes], axis=0)
    return Box(np.asarray(low, dtype), np.asarray(high, dtype), shape, dtype.type)
