"""An opponent for `go` that looks no further than the stones it can take now."""

import numpy as np

CAPTURES, EYES = 2, 4  # planes of the observation


class GreedyCapturer:
    """It takes the most stones that it can, or else plays at random, but never in its own eye.

    It passes only when nothing else is left.
    """

    def __init__(self, seed: int) -> None:
        self._rng = np.random.default_rng(seed)

    def __call__(self, observations: np.ndarray, masks: np.ndarray) -> np.ndarray:
        planes = observations.reshape(*observations.shape[:2], -1)
        worth = 1 + planes[:, CAPTURES] + self._rng.random(planes[:, CAPTURES].shape)
        worth *= masks[:, :-1] & (planes[:, EYES] == 0)
        return np.where(worth.any(1), worth.argmax(1), worth.shape[1])
