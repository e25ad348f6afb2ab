"""What a built env says of itself: its parameters, and its spaces under given values."""

import numbers
import struct
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from gymnasium.spaces import Box

from puffer.batch import Spec, flat_action_space
from puffer.errors import checked_int, suggestion
from puffer.ocean import catalog
from puffer.ocean._driver import Library

Values = dict[str, int | float]


@dataclass(frozen=True)
class Parameter:
    type: str  # "float", "int", or "Size" for an int that is fixed once the envs are made
    name: str
    default: float
    low: float
    high: float
    help: str

    def checked(self, value: Any, env: str) -> int | float:
        label = f"{env}'s {self.name}"
        if self.type != "float":
            if isinstance(value, float) and value.is_integer():
                value = int(value)
            return checked_int(label, value, int(self.low), int(self.high))
        if isinstance(value, bool) or not isinstance(value, numbers.Real):
            raise TypeError(f"{label} must be a number, not {value!r}")
        if not (self.low <= value <= self.high):  # type: ignore[operator]
            raise ValueError(f"{label} must be from {self.low:g} to {self.high:g}, not {value}")
        return float(value)


class Definition:
    """A built env: a built-in one, or the one in `library`."""

    def __init__(self, name: str, library: Path | None = None) -> None:
        self.name = name
        self.library = Library(library or catalog.library(name))
        self.parameters = {entry[1]: Parameter(*entry) for entry in self.library.params()}

    def values(self, given: Mapping[str, Any]) -> Values:
        """Every parameter's value: the given ones, checked, and defaults for the rest."""
        for name in given:
            if name not in self.parameters:
                hint = suggestion(str(name), self.parameters)
                raise ValueError(f"{self.name} has no parameter {name!r}; {hint}")
        return {
            name: parameter.checked(given.get(name, parameter.default), self.name)
            for name, parameter in self.parameters.items()
        }

    def packed(self, values: Values) -> np.ndarray:
        """The bytes of the env's `Params`."""
        codes = "".join("f" if p.type == "float" else "i" for p in self.parameters.values())
        return np.frombuffer(struct.pack(codes, *values.values()), np.uint8).copy()

    def spec(self, values: Values) -> Spec:
        params = self.packed(values)
        shape = self.library.shape(params)
        observation, action = self.library.ranges(params)
        dtype: Any = np.uint8 if shape["obs_is_bytes"] else np.float32
        low, high = (observation[..., side].astype(dtype) for side in (0, 1))
        return Spec(
            Box(low, high, dtype=dtype),
            flat_action_space(shape["choices"], action[:, 0], action[:, 1]),
            shape["choices"],
            shape["agents"],
            shape["has_action_masks"],
        )

    def state_bytes(self, values: Values, num_envs: int) -> int:
        shape = self.library.shape(self.packed(values))
        return -(-num_envs // shape["block_envs"]) * shape["block_bytes"]
