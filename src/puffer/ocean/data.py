"""The read-only arrays that an env declares with ENV_DATA, and the checks on what is given."""

import hashlib
import os
import reprlib
from dataclasses import dataclass
from typing import Any

import numpy as np

from puffer.core.recipe import Loaded
from puffer.errors import InvalidType, InvalidValue

NO_DATA = np.zeros((), np.int32)  # what an env reads of an array that was left out
MOST_VALUES = 2**31 - 1  # an env's indices are ints
_MOST_RECORDED = 4096  # values of an array that a run's settings will hold
_DTYPES = {"float": np.float32, "int": np.int32, "uint8_t": np.uint8}


@dataclass(frozen=True)
class DataEntry:
    type: str
    name: str
    required: bool
    rank: int
    low: float
    high: float
    help: str

    def checked(self, given: Any, shape: tuple[int, ...], env: str) -> Loaded:
        """A copy of an array, of nested lists or of a .npy file. `shape` has -1 for any size."""
        label = f"{env}'s {self.name}"
        if self.type not in _DTYPES:
            raise InvalidValue(f"{label} is of {self.type}, but data is float, int or uint8_t")
        is_file = isinstance(given, str | os.PathLike)
        array = given.array if isinstance(given, Loaded) else _array_of(given, is_file, label)
        _check_shape(array, shape, label)
        if isinstance(given, Loaded):
            return given
        self._check_values(array, label)
        array = np.array(array, _DTYPES[self.type], order="C")
        array.flags.writeable = False
        digest = hashlib.sha256(repr(array.shape).encode())
        digest.update(array.data)
        is_small = array.size <= _MOST_RECORDED
        source = os.fspath(given) if is_file else array.tolist() if is_small else array
        return Loaded(array, digest.hexdigest()[:16], source)

    def _check_values(self, array: np.ndarray, label: str) -> None:
        dtype: Any = _DTYPES[self.type]
        is_real = self.type == "float"
        if array.dtype.kind not in ("biuf" if is_real else "biu"):
            wanted = "numbers" if is_real else "integers"
            raise InvalidType(f"{label} must hold {wanted}, not {array.dtype} values")
        limits = np.finfo(dtype) if is_real else np.iinfo(dtype)
        low, high = max(self.low, float(limits.min)), min(self.high, float(limits.max))
        # As float32, so that a limit such as 0.1 allows itself in either precision.
        with np.errstate(over="ignore"):
            held = array.astype(np.float32, copy=False) if is_real else array
        if not (good := (held >= low) & (held <= high)).all():
            index = [int(i) for i in np.unravel_index(good.argmin(), array.shape)]
            raise InvalidValue(
                f"{label} must be from {low:g} to {high:g}, but has {array[*index]} at {index}"
            )


def _array_of(given: Any, is_file: bool, label: str) -> np.ndarray:
    if np.ma.is_masked(given):
        raise InvalidValue(f"{label} has masked values; fill them in first")
    try:
        if is_file:
            return np.lib.format.open_memmap(os.path.expanduser(given), "r")
        return np.asarray(given)
    except (OSError, ValueError, TypeError) as error:
        problem = getattr(error, "strerror", None) or error
        raise InvalidValue(
            f"{label} must be an array or a .npy file, not {reprlib.repr(given)}: {problem}"
        ) from None


def _check_shape(array: np.ndarray, shape: tuple[int, ...], label: str) -> None:
    pairs = zip(shape, array.shape, strict=False)
    if array.ndim != len(shape) or any(wanted not in (-1, found) for wanted, found in pairs):
        sizes = ", ".join("any" if size == -1 else str(size) for size in shape)
        raise InvalidValue(f"{label} must have shape ({sizes}), not {array.shape}")
    if not 0 < array.size <= MOST_VALUES:
        raise InvalidValue(
            f"{label} must have from 1 to {MOST_VALUES:,} values, not {array.size:,}"
        )
