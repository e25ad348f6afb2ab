"""Lays an action space out as a flat row: zero-based indices first, then continuous values."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import accumulate, zip_longest
from typing import Any, Literal

import numpy as np
from gymnasium import Space, spaces

from puffer.core.action_form import ActionForm
from puffer.core.batch import flat_action_space
from puffer.core.bounds import float32_bounds
from puffer.core.values import Path, subscripts
from puffer.emulation.observations import padded
from puffer.emulation.tree import integer_box
from puffer.errors import InvalidType, InvalidValue

_MOST_CHOICES = 2**31 - 1  # an index is an int32,
_MOST_MIXED_CHOICES = 2**24  # or a float32 when the row also has continuous values


@dataclass(frozen=True)
class Part:
    """A part of an action. `first` is its column among the indices, or among the floats.

    A Text has an index for each position: a letter, or one past the letters to end the string.
    A OneOf has an index for the branch, and then the columns of every branch.
    """

    kind: Literal["indices", "floats", "text", "dict", "tuple", "oneof"]
    path: Path
    space: Space = field(compare=False)
    first: int = 0
    box: spaces.Box | None = None
    children: tuple["Part", ...] = ()
    letters: str = ""


class AgentActions:
    """One action space: its tree of parts, and the columns that they take."""

    def __init__(self, space: Space) -> None:
        self.space = space
        self.choices: list[int] = []
        self.low: list[float] = []
        self.high: list[float] = []
        self.largest: list[float] = []  # that each float's own dtype can hold
        self.root = self._part(space, ())
        if not self.choices and not self.low:
            raise InvalidValue("the action holds no values")

    def _part(self, space: Any, path: Path) -> Part:
        if isinstance(space, spaces.Dict):
            children = tuple(self._part(part, (*path, key)) for key, part in space.items())
            return Part("dict", path, space, children=children)
        first = len(self.choices)
        if isinstance(space, spaces.Tuple | spaces.OneOf):
            is_choice = isinstance(space, spaces.OneOf)
            if is_choice:
                self.choices.append(len(space.spaces))
            children = tuple(self._part(part, (*path, i)) for i, part in enumerate(space.spaces))
            return Part("oneof" if is_choice else "tuple", path, space, first, children=children)
        if isinstance(space, spaces.Text):
            letters = "".join(sorted(space.character_set))  # a set's own order varies by process
            self.choices += [
                len(letters) + (i >= space.min_length) for i in range(space.max_length)
            ]
            return Part("text", path, space, first, letters=letters)
        label = f"action{subscripts(path)}"
        if not isinstance(space, Space):
            raise InvalidType(f"the space of {label} must be a gymnasium.Space, not {space!r}")
        box = space if isinstance(space, spaces.Box) else integer_box(space)
        if box is None:
            raise InvalidValue(
                f"{label} is a {type(space).__name__}, which has no fixed size; "
                "give the env a bounded action space with a gymnasium.ActionWrapper"
            )
        low, high = box.low.ravel().tolist(), box.high.ravel().tolist()
        if box.low.dtype.kind == "f":
            self.low += low
            self.high += high
            self.largest += [float(np.finfo(box.low.dtype.name).max)] * len(low)
            return Part("floats", path, space, len(self.low) - len(low), box)
        self.choices += [int(most - least) + 1 for least, most in zip(low, high, strict=True)]
        return Part("indices", path, space, first, box)


class ActionLayout:
    """The row that holds an action of any of `agents`, one for each kind of agent."""

    def __init__(self, agents: Sequence[AgentActions]) -> None:
        self.agents = tuple(agents)
        self.choices = tuple(map(max, zip_longest(*(one.choices for one in agents), fillvalue=1)))
        self.mask_starts = (0, *accumulate(self.choices))
        self.is_padded = any(tuple(one.choices) != self.choices for one in agents)
        floats = max(len(one.low) for one in agents)
        self.width = len(self.choices) + floats
        limit = _MOST_MIXED_CHOICES if floats else _MOST_CHOICES
        if max(self.choices, default=0) > limit:
            raise InvalidValue(
                f"an integer in the action has {max(self.choices):,} possible values, and at most "
                f"{limit:,} fit; narrow its bounds, or make it a float Box"
            )
        self.space = self._flat_space(floats)

    def _flat_space(self, floats: int) -> spaces.Box | spaces.Discrete | spaces.MultiDiscrete:
        own = self.agents[0].space
        if all(one.root == self.agents[0].root for one in self.agents[1:]):
            if isinstance(own, spaces.Box) and own.dtype in (np.float32, np.float64):
                return own
            if isinstance(own, spaces.MultiDiscrete):
                return spaces.MultiDiscrete(list(self.choices))
        low = np.min([padded(np.array(one.low), (floats,)) for one in self.agents], axis=0)
        high = np.max([padded(np.array(one.high), (floats,)) for one in self.agents], axis=0)
        return flat_action_space(self.choices, low, high)

    def form(self) -> str:
        """The own action as an `ActionForm`'s text; "" if that is the row, or agents differ."""
        root, *others = (agent.root for agent in self.agents)
        if root.space == self.space or any(other != root for other in others):
            return ""
        return self._form(root).text()

    def _form(self, part: Part) -> ActionForm:
        key = part.path[-1] if part.path else None
        key = key.item() if isinstance(key, np.generic) else key
        if part.box is not None:
            is_float, box = part.kind == "floats", part.box
            first = part.first + len(self.choices) * is_float
            starts = () if is_float else tuple(map(int, box.low.ravel().tolist()))
            return ActionForm("array", key, first, box.shape, box.low.dtype.name, starts)
        shape = (part.space.max_length,) if isinstance(part.space, spaces.Text) else ()
        parts = tuple(map(self._form, part.children))
        return ActionForm(part.kind, key, part.first, shape, letters=part.letters, parts=parts)

    def own_bounds(self) -> np.ndarray | None:
        """[agents][low, high][float columns], if some agent's are narrower than the row's."""
        if not isinstance(self.space, spaces.Box) or self.space is self.agents[0].space:
            return None
        shared = np.stack([self.space.low, self.space.high])[:, len(self.choices) :]
        bounds = np.stack([shared] * len(self.agents))
        for own, agent in zip(bounds, self.agents, strict=True):
            own[:, : len(agent.low)] = float32_bounds(agent.low, agent.high)
        return None if (bounds == shared).all() else bounds

    def float_limits(self) -> np.ndarray | None:
        """The largest value that each agent takes in each float column, if the row holds more."""
        floats = self.width - len(self.choices)
        if not floats:
            return None
        widest = float(np.finfo(str(self.space.dtype)).max)
        limits = np.full((len(self.agents), floats), widest)
        for row, agent in zip(limits, self.agents, strict=True):
            row[: len(agent.largest)] = np.minimum(agent.largest, widest)
        return limits if limits.min() < widest else None

    def mask_columns(self, agent: AgentActions) -> np.ndarray:
        """The columns of a row of action masks that stand for the agent's own choices."""
        runs = [
            start + np.arange(n) for start, n in zip(self.mask_starts, agent.choices, strict=False)
        ]
        return np.concatenate([np.zeros(0, np.intp), *runs])

    def any_action(self, agent: AgentActions) -> np.ndarray:
        """The row of action masks that forbids the agent nothing, and leaves no choice empty."""
        row = np.zeros(sum(self.choices), bool)
        row[self.mask_columns(agent)] = True
        row[list(self.mask_starts[: len(self.choices)])] = True
        return row

    def flatten(self, agent: AgentActions, actions: Any, count: int) -> np.ndarray:
        """Rows for `count` actions batched as in Gymnasium.

        They are float64 and unchecked, so that `step` can refuse a value that is out of range.
        """
        rows = np.zeros((count, self.width))
        self._fill(agent.root, actions, rows)
        return rows.reshape(count, *self.space.shape or ())

    def _fill(self, part: Part, value: Any, rows: np.ndarray) -> None:
        label = f"action{subscripts(part.path)}"
        if part.box is not None:
            first = part.first + (len(self.choices) if part.kind == "floats" else 0)
            columns = rows[..., first : first + math.prod(part.box.shape)]
            array, shape = np.asarray(value), rows.shape[:-1] + part.box.shape
            if array.dtype.kind not in "biuf":
                raise InvalidType(f"{label} must be integers or floats, not {array.dtype}")
            lone = columns.shape[-1] == 1 and array.shape in (columns.shape, columns.shape[:-1])
            if array.shape != shape and not lone:
                raise InvalidValue(f"{label} must have shape {shape}, not {array.shape}")
            array = array.reshape(columns.shape)
            if part.kind == "indices":
                low = part.box.low.ravel()
                wide = np.uint64 if array.dtype == low.dtype == np.uint64 else np.int64
                array = (array if array.dtype.kind == "f" else array.astype(wide)) - low.astype(
                    wide
                )
            columns[...] = array
        elif part.kind == "dict":
            keys = [child.path[-1] for child in part.children]
            if not isinstance(value, Mapping) or value.keys() != set(keys):
                raise InvalidValue(f"{label} must be a dict with the keys {keys}")
            for key, child in zip(keys, part.children, strict=True):
                self._fill(child, value[key], rows)
        elif part.kind == "tuple":
            for child, item in zip(
                part.children, _sized(value, len(part.children), label), strict=True
            ):
                self._fill(child, item, rows)
        elif rows.ndim == 2:
            for row, item in zip(rows, _sized(value, len(rows), label), strict=True):
                self._fill(part, item, row)
        elif part.kind == "oneof":
            index, item = _sized(value, 2, label)
            if index not in range(len(part.children)):
                raise InvalidValue(f"{label} chooses branch {index}, of {len(part.children)}")
            rows[part.first] = index
            self._fill(part.children[int(index)], item, rows)
        else:
            assert isinstance(part.space, spaces.Text)
            if not part.space.contains(value):
                raise InvalidValue(f"{label} is {value!r}, which is not in {part.space}")
            columns = rows[part.first : part.first + part.space.max_length]
            columns[:] = len(part.letters)
            columns[: len(value)] = [part.letters.index(letter) for letter in value]


def _sized(value: Any, count: int, label: str) -> Any:
    if not isinstance(value, tuple | list | np.ndarray) or len(value) != count:
        raise InvalidValue(f"{label} must be a sequence of {count} entries")
    return value
