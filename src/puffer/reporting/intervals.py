"""Confidence intervals over seeds."""

import math

import numpy as np


def interval(samples: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Over the first axis, of at least two: the mean, and the half-width of its 95% interval."""
    count = len(samples)
    error = samples.std(axis=0, ddof=1) / math.sqrt(count)
    return samples.mean(axis=0), _student(count - 1) * error


def _student(freedom: int) -> float:
    """The 97.5th percentile of Student's t.

    With t = sqrt(freedom) * tan(angle), the angle's density goes as cos(angle) ** (freedom - 1).
    """
    edges = np.linspace(0, math.pi / 2, 20_001)
    mass = np.cumsum(np.cos((edges[:-1] + edges[1:]) / 2) ** (freedom - 1))
    return math.sqrt(freedom) * math.tan(np.interp(0.95 * mass[-1], mass, edges[1:]))
