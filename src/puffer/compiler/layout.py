"""A batch's rows as constants, by which compiled code reads an action and writes a result."""

import math
from typing import Any, NamedTuple

import numpy as np
from gymnasium import spaces

from puffer.core.bounds import float32_bounds
from puffer.emulation.structure import AgentSpaces, Structure
from puffer.errors import CompileError

MOST_ROLES, MOST_SLOTS = 16, 4096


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
    room: tuple[int, ...] = ()  # the shape of its field, if padding lies between its values


class Acted(NamedTuple):
    """A part of an action. `kind` is "index", "indices", "floats", "dict" or "tuple"."""

    kind: str
    key: Any
    parts: tuple["Acted", ...] = ()
    offset: int = 0
    dtype: Any = None
    shape: tuple[int, ...] = ()
    lows: tuple[int, ...] = ()  # one for all, or one for each
    counts: tuple[int, ...] = ()  # of each one's choices, if the row has room for more


class Role(NamedTuple):
    """One kind of agent."""

    observation: Observed
    action: Acted
    mask_source: str  # "observation", "info" or "none"
    warns_of_mask: bool  # in an info
    mask_runs: tuple[tuple[int, int], ...]  # the first column and the count of its own choices
    any_action: bytes  # the row of masks that forbids nothing; empty if the batch has no masks


class Layout(NamedTuple):
    api: str
    roles: tuple[Role, ...]
    slot_roles: bytes  # an index into `roles` for each slot
    action_dtype: np.dtype  # of the row
    action_bytes: int
    observation_bytes: int


def layout_of(structure: Structure) -> Layout:
    spec = structure.spec
    if structure.api == "native":
        raise CompileError("it is a PufferEnv, which writes its own buffers")
    if structure.api != "gymnasium" and structure.agent_names is None:
        raise CompileError("its population is open-ended; list its agents in possible_agents")
    if len(structure.roles) > MOST_ROLES or spec.agents > MOST_SLOTS:
        raise CompileError(f"it has over {MOST_SLOTS:,} agents, or over {MOST_ROLES} kinds of them")
    return Layout(
        structure.api,
        tuple(_role(role, structure) for role in structure.roles),
        bytes(structure.slot_roles),
        spec.action_dtype,
        math.prod(spec.action_shape) * spec.action_dtype.itemsize,
        spec.observation_space.low.nbytes,
    )


def _role(role: AgentSpaces, structure: Structure) -> Role:
    spec, has_choices = structure.spec, bool(role.actions.choices)
    in_info = structure.mask_in_info and has_choices
    source = "observation" if role.mask_in_observation else "info" if in_info else "none"
    columns, any_action = structure.actions.mask_columns(role.actions), b""
    runs = np.split(columns, np.flatnonzero(np.diff(columns) > 1) + 1)
    if spec.has_action_masks or spec.optional_masks:
        any_action = structure.actions.any_action(role.actions).tobytes()
    return Role(
        _observed(role.observation, structure),
        _acted(role.action, tuple(role.actions.choices), structure),
        source,
        has_choices and source == "none" and structure.options.action_masks is not False,
        tuple((int(run[0]), len(run)) for run in runs if len(run)),
        any_action,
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
    shape, stored = node.box.shape, field.box.shape
    room = stored if len(shape) == len(stored) and shape[1:] != stored[1:] else ()
    return Observed(kind, key, node.encode, (), (), field.offset, field.dtype, shape, room)


def _acted(part: Any, choices: tuple[int, ...], structure: Structure) -> Acted:
    key, width = part.path[-1] if part.path else None, structure.spec.action_dtype.itemsize
    if part.kind in ("text", "oneof"):
        raise CompileError(
            f"its action holds a {type(part.space).__name__}, which cannot be compiled"
        )
    if part.box is None:
        parts = tuple(_acted(child, choices, structure) for child in part.children)
        return Acted(part.kind, key, parts)
    box = part.box
    if part.kind == "floats":
        nearest = float32_bounds(box.low, box.high)[0]
        if box.dtype != structure.spec.action_dtype and (nearest > box.high).any():
            raise CompileError("its action has bounds between which no float32 lies")
        offset = (len(structure.spec.choices) + part.first) * width
        return Acted("floats", key, (), offset, box.dtype, box.shape)
    lows = tuple(map(int, box.low.ravel()))
    kind = "index" if isinstance(part.space, spaces.Discrete) else "indices"
    own = slice(part.first, part.first + len(lows))
    return Acted(
        kind,
        key,
        (),
        part.first * width,
        box.dtype,
        box.shape,
        lows[:1] if len(set(lows)) == 1 else lows,
        () if choices[own] == structure.spec.choices[own] else choices[own],
    )
