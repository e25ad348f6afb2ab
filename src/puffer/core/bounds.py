"""The bounds of continuous actions, which are often float64 while the actions are float32."""

import numpy as np
from numpy.typing import ArrayLike


def float32_bounds(low: ArrayLike, high: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
    """The bounds rounded inwards. With no float32 between them, both are the nearest to `low`."""
    low, high = np.asarray(low, np.float64), np.asarray(high, np.float64)
    infinity = np.float32(np.inf)
    with np.errstate(over="ignore", under="ignore"):
        least, most = low.astype(np.float32), high.astype(np.float32)
        above = np.where((least < low) & np.isfinite(least), np.nextafter(least, infinity), least)
        below = np.where((most > high) & np.isfinite(most), np.nextafter(most, -infinity), most)
    return np.where(above > below, least, above), np.where(above > below, least, below)
