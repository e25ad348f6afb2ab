"""The batch: the arrays that every env fills and every learner reads, in one slab."""

import copy
import math
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from gymnasium.spaces import Box, Discrete, MultiDiscrete

from puffer.core.bounds import float32_bounds
from puffer.util.machine import require_memory

ALIGNMENT = 64  # a cache line, and the widest vector


@dataclass(frozen=True)
class Field:
    """One array in a row of observations."""

    name: str
    kind: str  # "box", "discrete" or "text"
    dtype: str
    shape: tuple[int, ...]
    offset: int = 0  # bytes
    starts: tuple[int, ...] = ()  # for each value of a one-hot field: its lowest category,
    counts: tuple[int, ...] = ()  # and how many it has

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def features(self) -> int:
        return sum(self.counts) or self.size


@dataclass(frozen=True)
class Spec:
    """What one env puts in a batch. The spaces are flat and describe one row.

    An action row starts with one zero-based index for each entry of `choices`. If that is all, the
    action space is Discrete or a 1-D MultiDiscrete; otherwise it is a float Box.
    """

    observation_space: Box
    action_space: Box | Discrete | MultiDiscrete
    choices: tuple[int, ...] = ()
    agents: int = 1  # rows an env
    has_action_masks: bool = False
    # If the env takes floats narrower than the row's: by slot, the largest in each float column.
    float_limits: tuple[tuple[float, ...], ...] = ()
    observation_fields: tuple[Field, ...] = ()  # none if a row is just one array of numbers
    optional_masks: bool = False  # the slab has mask columns in case the infos fill them
    device: Any = None  # a torch device, if the arrays are tensors on it
    # If the agents' bounds differ: by slot, the low and then the high of each float column.
    slot_bounds: tuple[tuple[tuple[float, ...], ...], ...] = ()
    # An `ActionForm`'s text, unless the env takes the flat row as it is.
    action_form: str = field(default="", compare=False, repr=False)
    metrics: tuple[str, ...] = ()  # the names of what an env reports for each episode

    @property
    def action_shape(self) -> tuple[int, ...]:
        return tuple(self.action_space.shape or ())

    @property
    def action_dtype(self) -> np.dtype:
        is_box = isinstance(self.action_space, Box)
        return np.dtype(self.action_space.dtype if is_box else np.int32)

    @property
    def continuous_bounds(self) -> tuple[np.ndarray, np.ndarray]:
        """The low and high bounds of the action row's continuous part, which may be empty."""
        if not isinstance(self.action_space, Box):
            return np.zeros(0, np.float32), np.zeros(0, np.float32)
        first = len(self.choices)
        return self.action_space.low.ravel()[first:], self.action_space.high.ravel()[first:]

    def within_bounds(self, actions: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """An action for each of `rows`, with its continuous part clipped to its agent's bounds."""
        low, high = self.continuous_bounds
        if not len(low):
            return actions
        if self.slot_bounds:
            low, high = np.array(self.slot_bounds)[rows % self.agents].swapaxes(0, 1)
        flat = actions.astype(self.action_dtype).reshape(-1, len(self.choices) + low.shape[-1])
        flat[:, len(self.choices) :] = flat[:, len(self.choices) :].clip(low, high)
        return flat.reshape(actions.shape)

    def fields(self) -> dict[str, tuple[tuple[int, ...], np.dtype]]:
        """The shape and dtype that each array has for one env."""
        rows, flag = (self.agents,), np.dtype(bool)
        observation = (rows + self.observation_space.shape, np.dtype(self.observation_space.dtype))
        fields = {
            "observations": observation,
            "final_observations": observation,
            "actions": (rows + self.action_shape, self.action_dtype),
            "rewards": (rows, np.dtype(np.float32)),
            "terminals": (rows, flag),
            "truncations": (rows, flag),
            "episode_returns": (rows, np.dtype(np.float32)),
            "episode_lengths": (rows, np.dtype(np.int32)),
            "masks": (rows, flag),
            "env_resets": ((1,), flag),
        }
        if self.has_action_masks or self.optional_masks:
            fields["action_masks"] = ((*rows, sum(self.choices)), flag)
        if self.metrics:
            fields["episode_metrics"] = ((1, len(self.metrics)), np.dtype(np.float32))
        return fields


def flat_action_space(
    choices: tuple[int, ...], low: np.ndarray, high: np.ndarray
) -> Box | Discrete | MultiDiscrete:
    """The space of a row of indices followed by continuous values from `low` to `high`."""
    if len(low) == 0:
        return Discrete(choices[0]) if len(choices) == 1 else MultiDiscrete(list(choices))
    low, high = float32_bounds(low, high)
    return Box(
        np.concatenate([np.zeros(len(choices)), low]).astype(np.float32),
        np.concatenate([np.subtract(choices, 1), high]).astype(np.float32),
    )


def aligned_zeros(nbytes: int) -> np.ndarray:
    """Zeroed bytes that start on a cache line."""
    padded = np.zeros(nbytes + ALIGNMENT, np.uint8)
    start = -padded.ctypes.data % ALIGNMENT
    return padded[start : start + nbytes]


def _padded(nbytes: int) -> int:
    return -(-nbytes // ALIGNMENT) * ALIGNMENT


class Batch:
    """Views of a slab: a contiguous array a field, with a row for each agent slot.

    `slab` is a writable buffer of `Batch.nbytes` bytes, by default a new private one. `envs`
    narrows the views to some of the slab's `num_envs` envs.
    """

    observations: np.ndarray
    final_observations: np.ndarray
    actions: np.ndarray
    rewards: np.ndarray
    terminals: np.ndarray
    truncations: np.ndarray
    episode_returns: np.ndarray
    episode_lengths: np.ndarray
    masks: np.ndarray
    env_resets: np.ndarray  # one entry an env
    action_masks: np.ndarray | None = None
    episode_metrics: np.ndarray | None = None  # a row an env; valid once a step has reset it

    def __init__(
        self, spec: Spec, num_envs: int, slab: Any = None, envs: range | None = None
    ) -> None:
        nbytes = self.nbytes(spec, num_envs)
        if slab is None:
            require_memory(nbytes, f"{num_envs:,} envs")
            slab = aligned_zeros(nbytes)
        self.spec = spec
        self.slab = np.frombuffer(slab, np.uint8, nbytes)
        self.envs = range(num_envs) if envs is None else envs
        self._envs_in_slab = num_envs
        offset = 0
        for name, ((rows, *shape), dtype) in spec.fields().items():
            array: np.ndarray = np.ndarray((num_envs * rows, *shape), dtype, self.slab, offset)
            setattr(self, name, array[self.envs.start * rows : self.envs.stop * rows])
            offset += _padded(array.nbytes)

    @staticmethod
    def nbytes(spec: Spec, num_envs: int) -> int:
        """The size of the slab for `num_envs` envs."""
        sizes = (math.prod(shape) * dtype.itemsize for shape, dtype in spec.fields().values())
        return sum(_padded(num_envs * size) for size in sizes)

    @property
    def num_rows(self) -> int:
        return len(self.envs) * self.spec.agents

    def overlay(self, spec: Spec | None = None, **arrays: np.ndarray) -> "Batch":
        """This batch with some arrays of the caller's own. The others stay the live ones."""
        batch = copy.copy(self)
        vars(batch).update(arrays, spec=spec or self.spec)
        return batch

    def select(self, start: int, stop: int) -> "Batch":
        """Views of this batch's envs `start` to `stop - 1`."""
        return Batch(self.spec, self._envs_in_slab, self.slab, self.envs[start:stop])
