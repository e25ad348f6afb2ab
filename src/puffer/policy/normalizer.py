"""Running statistics that keep observations and returns near unit size."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from puffer.config.train import TrainConfig

CLIP = 10.0  # standard deviations
EPSILON = 1e-8
_FLOAT32_EPSILON = np.finfo(np.float32).eps
_LEAST_VARIANCE = 1e-70  # with less, the scale would overflow float32


@dataclass(frozen=True)
class Normalizer:
    """The mean and variance of each feature over `count` observations. It is part of a policy."""

    mean: np.ndarray
    variance: np.ndarray
    count: float = 0.0
    fixed_epsilon: bool = False  # as in format 1, where it swamps a smaller variance

    @classmethod
    def guess(cls, features: np.ndarray) -> "Normalizer":
        """Statistics to use until some are measured, from the first observations.

        Starts are often much alike, so their spread is no guide when it is small.
        """
        features = features[np.isfinite(features).all(axis=1)].astype(np.float64)
        if len(features) == 0:
            features = np.zeros((1, features.shape[1]))
        return cls(features.mean(axis=0), np.maximum(features.var(axis=0), 1.0))

    @cached_property
    def coefficients(self) -> tuple[np.ndarray, np.ndarray]:
        """float32 (mean, scale): a feature x becomes (x - mean) * scale, clipped to CLIP."""
        epsilon: float | np.ndarray = EPSILON
        if not self.fixed_epsilon:
            rounding = (self.mean * _FLOAT32_EPSILON) ** 2  # of a constant feature
            varies = self.variance > np.maximum(rounding, _LEAST_VARIANCE)
            epsilon = np.where(varies, np.minimum(self.variance, EPSILON), EPSILON)
        scale = 1 / np.sqrt(self.variance + epsilon)
        return self.mean.astype(np.float32), scale.astype(np.float32)

    def tensors(self) -> dict[str, np.ndarray]:
        return {"mean": self.mean, "variance": self.variance, "count": np.array([self.count])}

    def including(self, count: float, sums: np.ndarray, squares: np.ndarray) -> "Normalizer":
        """With `count` more observations, summed as differences from the float32 mean."""
        if count == 0:
            return self
        shift = sums / count
        gap = self.mean.astype(np.float32) + shift - self.mean
        share = count / (self.count + count)
        variance = (1 - share) * self.variance + share * np.maximum(squares / count - shift**2, 0)
        variance += share * (1 - share) * gap**2
        return Normalizer(self.mean + share * gap, variance, self.count + count, self.fixed_epsilon)


@dataclass
class ReturnScale:
    """The root mean square of running discounted returns.

    Unlike their standard deviation, it does not vanish when every return is the same.
    """

    count: float = 0.0
    squares: float = 0.0

    def add(self, count: float, squares: float) -> None:
        self.count += count
        self.squares += squares

    @property
    def factor(self) -> float:
        mean_square = self.squares / max(self.count, 1)
        epsilon = min(mean_square, EPSILON) if mean_square > _LEAST_VARIANCE else EPSILON
        return 1 / math.sqrt(mean_square + epsilon)


def reward_scale(train: TrainConfig, returns: ReturnScale) -> float:
    """What a learner multiplies rewards by."""
    is_normalized = getattr(train, "normalize_rewards", False) and returns.count > 0
    return train.reward_scale * (returns.factor if is_normalized else 1.0)
