"""What a built env says of itself: its parameters, and its spaces under given values."""

import math
import numbers
import reprlib
import struct
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from gymnasium.spaces import Box

from puffer.core.batch import Spec, flat_action_space
from puffer.errors import InvalidType, InvalidValue, checked_int, suggestion
from puffer.ocean import cache, catalog
from puffer.ocean._driver import Library
from puffer.ocean.data import NO_DATA, DataEntry

Values = dict[str, Any]  # a number for each parameter, and a `Loaded` for each array that was given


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
            raise InvalidType(f"{label} must be a number, not {value!r}")
        if not (self.low <= value <= self.high):  # type: ignore[operator]
            raise InvalidValue(f"{label} must be from {self.low:g} to {self.high:g}, not {value}")
        return float(value)


class Definition:
    """A built env: a built-in one, or the one in `library`, which was built from `header`."""

    def __init__(
        self,
        name: str,
        library: Path | None = None,
        isa: str | None = None,
        header: Path | None = None,
    ) -> None:
        self.name = name
        self.header = header or catalog.header(name)
        self.path = library or catalog.library(name)
        self.library = Library(self.path, isa)
        self.parameters = {entry[1]: Parameter(*entry) for entry in self.library.params()}
        self.data = {entry[1]: DataEntry(*entry) for entry in self.library.data()}
        self.metrics = self.library.metrics()  # each one's help, by its name

    @classmethod
    def load(cls, env: Any) -> "Definition":
        """A built-in env by its name, or a user's by its header's path, which is then its name."""
        header = catalog.locate(env)
        if header is None or catalog.find(str(env)):
            return cls(catalog.require(str(env)))
        for _ in range(2):  # the first may be a cached library that has been damaged
            library = cache.library(header)
            try:
                return cls(str(header), library, header=header.resolve())
            except OSError as error:
                library.unlink(missing_ok=True)
                problem = error
        raise InvalidValue(f"{header}: {problem}")

    def values(self, given: Mapping[str, Any]) -> Values:
        """The given parameters and data, checked, and defaults for the other parameters."""
        if not isinstance(given, Mapping):
            raise InvalidType(
                f"{self.name} takes one dict of parameters, not {reprlib.repr(given)}; "
                "set_attr_each then gives each env its own"
            )
        for name in given:
            if name not in self.parameters and name not in self.data:
                hint = suggestion(str(name), [*self.parameters, *self.data])
                raise InvalidValue(f"{self.name} has no parameter {name!r}; {hint}")
        values: Values = {
            name: parameter.checked(given.get(name, parameter.default), self.name)
            for name, parameter in self.parameters.items()
        }
        for index, (name, entry) in enumerate(self.data.items()):
            if given.get(name) is not None:  # its shape may follow from the arrays before it
                shape = self.shape(values)["data_shapes"][index]
                values[name] = entry.checked(given[name], shape, self.name)
        return values

    def packed(
        self, values: Values, address: Callable[[np.ndarray], int] | None = None
    ) -> np.ndarray:
        """The bytes of the env's `Params`. They point into `values`, or at `address`'s copies."""
        codes = "".join("f" if p.type == "float" else "i" for p in self.parameters.values())
        fields = [values[name] for name in self.parameters]
        for name in self.data:
            array = values[name].array if name in values else NO_DATA
            shape = (*array.shape, 0, 0, 0, 0)[:4]
            fields += [address(array) if address else array.ctypes.data, *shape]
        packed = struct.pack(codes + "P4i" * len(self.data), *fields)
        return np.frombuffer(packed, np.uint8).copy()

    def spec(self, values: Values) -> Spec:
        for name, entry in self.data.items():
            if entry.required and name not in values:
                raise InvalidValue(
                    f"{self.name} needs the array {name} ({entry.help}); give it in env_kwargs, "
                    f"or as --env.{name} FILE.npy"
                )
        params = self.packed(values)
        shape = self.library.shape(params)
        self._check_shape(shape)
        observation, action = self.library.ranges(params)
        self._check_ranges("observation_range", observation, shape["obs_is_bytes"])
        self._check_ranges("action_range", action, False)
        dtype: Any = np.uint8 if shape["obs_is_bytes"] else np.float32
        low, high = (observation[..., side].astype(dtype) for side in (0, 1))
        return Spec(
            Box(low, high, dtype=dtype),
            flat_action_space(shape["choices"], action[:, 0], action[:, 1]),
            shape["choices"],
            shape["agents"],
            shape["has_action_masks"],
            metrics=tuple(self.metrics),
        )

    def shape(self, values: Values) -> dict[str, Any]:
        """The fields of pf_shape, in csrc/driver/library.h."""
        return self.library.shape(self.packed(values))

    def state_bytes(self, values: Values, num_envs: int) -> int:
        shape = self.shape(values)
        return -(-num_envs // shape["block_envs"]) * shape["block_bytes"]

    def _check_shape(self, shape: dict[str, Any]) -> None:
        """The driver trusts these numbers, and an author's macro can give any."""
        sizes = {
            "ENV_AGENTS": [shape["agents"]],
            "ENV_OBS_SHAPE": shape["obs_shape"],
            "the number of choices of an action": shape["choices"],
            "the number of values in an action": [len(shape["choices"]) + shape["continuous"]],
        }
        for macro, values in sizes.items():
            for value in values:
                checked_int(f"in {self.name}, {macro}", value)
        checked_int(f"in {self.name}, ENV_CONTINUOUS", shape["continuous"], 0)
        observed = shape["agents"] * math.prod(shape["obs_shape"])
        checked_int(f"in {self.name}, the values that an env observes", observed, 1, 2**31 - 1)
        if shape["spare_bytes"] < 0:
            raise InvalidValue(f"in {self.name}, ENV_STATE_BYTES must be at least sizeof(State)")
        if shape["has_action_masks"] and not shape["choices"]:
            raise InvalidValue(f"{self.name} defines ENV_HAS_LEGAL, but has no discrete action")

    def _check_ranges(self, function: str, pairs: np.ndarray, of_bytes: bool) -> None:
        low, high = pairs.reshape(-1, 2).T
        good = low <= high
        if of_bytes:
            good &= (low >= 0) & (high <= 255)
        if not good.all():
            index = good.argmin()
            raise InvalidValue(
                f"{self.name}'s {function} gives {low[index]:g} to {high[index]:g} at index "
                f"{index}, which is not a range{' of bytes' if of_bytes else ''}"
            )
