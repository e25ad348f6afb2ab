"""A trained policy, acting on raw observations."""

from typing import Any

import numpy as np

from puffer.errors import checked_int
from puffer.training.policies import mlp
from puffer.training.policies.mlp import Tensors
from puffer.training.policies.normalizer import CLIP, Normalizer
from puffer.training.policies.spaces import PolicySpaces
from puffer.training.settings.config import PolicyConfig


class Policy:
    """Chooses actions for a batch of observations.

    Get one from `puffer.load` or `puffer.train`; the constructor is private.
    """

    def __init__(
        self,
        spaces: PolicySpaces,
        config: PolicyConfig,
        weights: Tensors,
        normalizer: Normalizer | None,
    ) -> None:
        self._spaces = spaces
        self._config = config
        self._weights = weights
        self._normalizer = normalizer
        self._coefficients = normalizer.coefficients() if normalizer else None
        self._rng = np.random.default_rng()

    def seed(self, seed: int) -> None:
        """Make the actions that `act` draws repeatable."""
        self._rng = np.random.default_rng(checked_int("seed", seed, 0))

    def initial_state(self, n: int) -> np.ndarray:
        """The memory of `n` agents, for `act`. An MLP's is empty."""
        return np.zeros((checked_int("n", n, 0), 0), np.float32)

    def act(
        self,
        obs: Any,
        *,
        action_masks: Any = None,
        state: np.ndarray | None = None,
        starts: Any = None,
        deterministic: bool = False,
    ) -> np.ndarray:
        """An action for each row of `obs`, a batch of raw, flat observations.

        Args:
            action_masks: Which actions are legal. A policy trained with them needs them.
            state: From `initial_state`; a recurrent policy needs it, and updates it in place.
            starts: One bool a row: whether an episode starts there, which clears its state.
            deterministic: Take the likeliest action instead of drawing one.
        """
        rows = self._checked_rows(obs)
        legal = self._checked_masks(action_masks, len(rows))
        return self._choose(self._outputs(rows, state, starts), legal, deterministic)

    def _with_module(self, module: Any) -> "Policy":
        """This policy, ready to act, given the user's module or None."""
        if module is not None:
            raise ValueError("this checkpoint holds a built-in policy, so it takes no module")
        return self

    def _outputs(self, rows: np.ndarray, state: np.ndarray | None, starts: Any) -> np.ndarray:
        """Logits and means."""
        features = self._spaces.encode(rows)
        if not np.isfinite(features).all():
            row = np.flatnonzero(~np.isfinite(features).all(axis=1))[0]
            raise ValueError(f"the observation in row {row} is not finite")
        if self._coefficients:
            mean, scale = self._coefficients
            features = ((features - mean) * scale).clip(-CLIP, CLIP)
        return mlp.action_outputs(self._weights, self._config, features)

    def _choose(
        self, outputs: np.ndarray, legal: np.ndarray | None, deterministic: bool
    ) -> np.ndarray:
        spaces = self._spaces
        discrete, total = len(spaces.choices), sum(spaces.choices)
        actions = np.empty(
            (len(outputs), discrete + len(spaces.low)), np.float32 if spaces.low else np.int64
        )
        logits, means = outputs[:, :total], outputs[:, total:]
        if not deterministic:  # the largest logit under Gumbel noise is a draw from the softmax
            logits = logits + self._rng.gumbel(size=logits.shape)
            means = means + np.exp(self._weights["log_std"]) * self._rng.standard_normal(
                means.shape, np.float32
            )
        if legal is not None:
            logits = np.where(legal, logits, -np.inf)
        first = 0
        for part, count in enumerate(spaces.choices):
            actions[:, part] = logits[:, first : first + count].argmax(axis=1)
            first += count
        if spaces.low:
            center, radius, low, high = spaces.action_scaling
            actions[:, discrete:] = (center + radius * means).clip(low, high)
        return actions.reshape(len(outputs), *spaces.action_shape)

    def _checked_rows(self, obs: Any) -> np.ndarray:
        rows, spaces = np.asarray(obs), self._spaces
        if rows.dtype.kind not in "biuf":
            raise TypeError(f"act needs a batch of flat observations, not {type(obs).__name__}")
        if rows.ndim == 0 or rows.shape[1:] != spaces.observation_shape:
            wanted = ", ".join(["n", *map(str, spaces.observation_shape)])
            hint = "; for one observation, pass obs[None]" * (
                rows.shape == spaces.observation_shape
            )
            raise ValueError(f"act needs observations of shape ({wanted}), not {rows.shape}{hint}")
        if not spaces.is_numeric and not np.array_equal(
            rows, rows.astype(spaces.observation_dtype), equal_nan=True
        ):
            raise ValueError(f"these observations must fit {spaces.observation_dtype} exactly")
        return rows

    def _checked_masks(self, action_masks: Any, count: int) -> np.ndarray | None:
        if action_masks is None:
            if self._spaces.has_action_masks:
                raise ValueError("this policy was trained with action masks; pass action_masks")
            return None
        legal, shape = np.asarray(action_masks, bool), (count, sum(self._spaces.choices))
        if legal.shape != shape:
            raise ValueError(f"action_masks must have shape {shape}, not {legal.shape}")
        return legal
