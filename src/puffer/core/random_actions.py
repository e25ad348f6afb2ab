"""Random play."""

import numpy as np

from puffer.core.batch import Spec


def random_actions(
    spec: Spec, rows: int, rng: np.random.Generator, legal: np.ndarray | None = None
) -> np.ndarray:
    """An action for each row: uniform over the legal choices, and between the bounds.

    An unbounded action takes a range of width 2: from -1 to 1, or next to the bound that it has.
    """
    actions = np.empty((rows, len(spec.choices) + len(spec.continuous_bounds[0])))
    ranks = rng.random((rows, sum(spec.choices)))
    if legal is not None:
        ranks[~legal] = 1
    first = 0
    for column, count in enumerate(spec.choices):
        actions[:, column] = ranks[:, first : first + count].argmin(axis=1)
        first += count
    low, high = spec.continuous_bounds
    if len(low):
        low = np.where(np.isfinite(low), low, np.minimum(high, 1) - 2)
        high = np.where(np.isfinite(high), high, low + 2)
        share = rng.random((rows, len(low)))
        actions[:, len(spec.choices) :] = low * (1 - share) + high * share
    return actions.astype(spec.action_dtype).reshape(rows, *spec.action_shape)
