"""A flat row as a NumPy record, in the form that PufferLib's programs read."""

from typing import Any

import numpy as np

from puffer.core.values import Path, dotted
from puffer.emulation.observations import ObservationLayout
from puffer.emulation.tree import Node


def record_dtype(layout: ObservationLayout) -> np.dtype:
    """A field for each key of a Dict, and f0, f1 and so on for the entries of a Tuple."""
    if layout.trees[0].box is not None and len(layout.fields) == 1:
        return _leaf(layout, ())[0]
    if layout.is_nested_alike:
        parts = _parts(layout, layout.trees[0])
    else:
        parts = {dotted(path) or "observation": _leaf(layout, path) for path in layout.fields}
    return _record(parts, 0, np.zeros(layout.space.shape, layout.space.dtype).nbytes)


def emulated(layout: ObservationLayout) -> dict[str, Any]:
    return {
        "observation_dtype": layout.space.dtype,
        "emulated_observation_dtype": record_dtype(layout),
    }


def _leaf(layout: ObservationLayout, path: Path) -> tuple[np.dtype, int]:
    field = layout.fields[path]
    return np.dtype((field.dtype, field.box.shape)), field.offset


def _parts(layout: ObservationLayout, node: Node) -> dict[str, tuple[np.dtype, int]]:
    """Each child's dtype, and its offset in the row."""
    parts = {}
    for child in node.children:
        key = child.path[-1]
        name = str(key) if node.kind == "dict" or key == "index" else f"f{key}"
        if child.box is not None:
            parts[name] = _leaf(layout, child.path)
        elif inner := _parts(layout, child):
            start = min(offset for _, offset in inner.values())
            end = max(offset + dtype.itemsize for dtype, offset in inner.values())
            parts[name] = _record(inner, start, end), start
    return parts


def _record(parts: dict[str, tuple[np.dtype, int]], start: int, end: int) -> np.dtype:
    return np.dtype(
        {
            "names": list(parts),
            "formats": [dtype for dtype, _ in parts.values()],
            "offsets": [offset - start for _, offset in parts.values()],
            "itemsize": end - start,
        }
    )
