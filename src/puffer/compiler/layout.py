"""A batch's rows as constants, by which compiled code reads an action and writes a result."""

from typing import Any, NamedTuple

import numpy as np
from gymnasium import spaces

from puffer.core.bounds import float32_bounds
from puffer.emulation.structure import Structure
from puffer.errors import CompileError


class Observed(NamedTuple):
    """A part of an observation. `kind` is "array", "text", "dict" or "tuple"."""

    kind: str
    key: Any  # in the part above
    encode: Any
    parts: tuple["Observed", ...] = ()
    dropped: tuple[Any, ...] = ()
    offset: int = 0
    dtype: Any = None
    shape: tuple[int, ...] = ()


class Acted(NamedTuple):
    """A part of an action. `kind` is "index", "indices", "floats", "dict" or "tuple"."""

    kind: str
    key: Any
    parts: tuple["Acted", ...] = ()
    offset: int = 0
    dtype: Any = None
    shape: tuple[int, ...] = ()
    lows: tuple[int, ...] = ()  # one for all, or one for each


class Layout(NamedTuple):
    observation: Observed
    action: Acted
    action_dtype: np.dtype  # of the row
    mask_size: int  # 0 if the batch has no masks
    mask_source: str  # "observation", "info" or "none"
    warns_of_mask: bool  # in an info


def layout_of(structure: Structure) -> Layout:
    if structure.api != "gymnasium":
        kind = "a PufferEnv" if structure.api == "native" else "an env of several agents"
        raise CompileError(f"it is {kind}, and only Gymnasium envs can be compiled")
    (role,), spec = structure.roles, structure.spec
    in_info = structure.mask_in_info and bool(spec.choices)
    source = "observation" if role.mask_in_observation else "info" if in_info else "none"
    return Layout(
        _observed(role.observation, structure),
        _acted(role.action, structure),
        spec.action_dtype,
        sum(spec.choices) if spec.has_action_masks or spec.optional_masks else 0,
        source,
        bool(spec.choices) and source == "none" and structure.options.action_masks is not False,
    )


def _observed(node: Any, structure: Structure) -> Observed:
    key = node.path[-1] if node.path else None
    if node.kind == "oneof":
        raise CompileError(f"its {node.label} is a OneOf, which cannot be compiled")
    if node.box is None:
        parts = tuple(_observed(child, structure) for child in node.children)
        return Observed(node.kind, key, node.encode, parts, node.dropped)
    field, kind = (
        structure.observations.fields[node.path],
        "text" if node.kind == "text" else "array",
    )
    return Observed(kind, key, node.encode, (), (), field.offset, field.dtype, node.box.shape)


def _acted(part: Any, structure: Structure) -> Acted:
    key, width = part.path[-1] if part.path else None, structure.spec.action_dtype.itemsize
    if part.kind in ("text", "oneof"):
        raise CompileError(
            f"its action holds a {type(part.space).__name__}, which cannot be compiled"
        )
    if part.box is None:
        return Acted(part.kind, key, tuple(_acted(child, structure) for child in part.children))
    box = part.box
    if part.kind == "floats":
        nearest = float32_bounds(box.low, box.high)[0]
        if box.dtype != structure.spec.action_dtype and (nearest > box.high).any():
            raise CompileError("its action has bounds between which no float32 lies")
        offset = (len(structure.spec.choices) + part.first) * width
        return Acted("floats", key, (), offset, box.dtype, box.shape)
    lows = tuple(map(int, box.low.ravel()))
    kind = "index" if isinstance(part.space, spaces.Discrete) else "indices"
    return Acted(
        kind,
        key,
        (),
        part.first * width,
        box.dtype,
        box.shape,
        lows[:1] if len(set(lows)) == 1 else lows,
    )
