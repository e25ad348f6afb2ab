"""Origins: large offsets that are taken off observations before they are rounded to float32."""

import math

import numpy as np

from puffer.core.batch import Field

WIDE_DTYPES = ("float64", "int32", "uint32", "int64", "uint64")  # with more digits than float32

Origins = tuple[float, ...]  # one for each value of a field, exact in its dtype; or none

_LARGEST_OFFSET = 2.0**18  # in spreads; beyond it, float32 has under 64 values within the spread
_ASSUMED_SPREAD = 64  # so a constant needs an origin only where float32 skips whole numbers
_ROUNDING = 2.0**-46  # a float64 that varies by a smaller share of itself is a constant


def choose_origins(values: np.ndarray) -> Origins:
    """For some observations of a field, as [rows][size]: their medians, if float32 will not do."""
    if values.dtype.name not in WIDE_DTYPES:
        return ()
    ordered = np.sort(values[np.isfinite(values).all(axis=1)], axis=0)
    if not len(ordered):
        return ()
    medians = ordered[len(ordered) // 2]
    sizes, spreads = np.abs(medians.astype(np.float64)), ordered[-1].astype(np.float64) - ordered[0]
    spreads[spreads <= _ROUNDING * sizes] = _ASSUMED_SPREAD
    return tuple(medians.tolist()) if (sizes / _LARGEST_OFFSET > spreads).any() else ()


def are_sound(origins: Origins, field: Field) -> bool:
    """Whether `choose_origins` could have given them."""
    if not origins:
        return True
    if field.dtype not in WIDE_DTYPES or field.counts or len(origins) != field.size:
        return False
    if field.dtype == "float64":
        return all(type(one) is float and math.isfinite(one) for one in origins)
    limits = np.iinfo(field.dtype)
    return all(type(one) is int and limits.min <= one <= limits.max for one in origins)


def as_operand(origins: Origins, dtype: str) -> np.ndarray:
    """The origins in the dtype of the subtraction: float64, or int64, which wraps around."""
    return np.array(origins, dtype).astype(np.float64 if dtype == "float64" else np.int64)
