"""PufferLib's wrapper that reports each episode once, in its last info."""

from collections.abc import Iterator, Mapping
from typing import Any

import gymnasium
import numpy as np

from puffer.core.optional_masks import KEY


class EpisodeStats(gymnasium.Wrapper):
    """Holds back a Gymnasium env's infos, and puts their totals in an episode's last one.

    That has `episode_return`, `episode_length`, and the sum of each numeric entry, with "/" between
    nested keys. An action mask is passed on at every step.
    """

    def __init__(self, env: gymnasium.Env) -> None:
        super().__init__(env)
        self._totals: dict[str, Any] = {}

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        self._totals = {}
        return self.env.reset(seed=seed, options=options)

    def step(self, action: Any) -> tuple[Any, Any, bool, bool, dict[str, Any]]:
        observation, reward, terminated, truncated, info = self.env.step(action)
        amounts = {**info, KEY: None, "episode_return": reward, "episode_length": 1}
        for key, amount in _numeric_entries(amounts, ""):
            self._totals[key] = self._totals.get(key, 0) + amount
        shown = dict(self._totals) if terminated or truncated else {}
        if KEY in info:
            shown[KEY] = info[KEY]
        return observation, reward, terminated, truncated, shown


def _numeric_entries(info: Mapping[Any, Any], prefix: str) -> Iterator[tuple[str, Any]]:
    """As Python's numbers, whose sums do not overflow."""
    for key, value in info.items():
        if isinstance(value, Mapping):
            yield from _numeric_entries(value, f"{prefix}{key}/")
        elif isinstance(value, int | float):
            yield f"{prefix}{key}", value
        elif (
            isinstance(value, np.generic | np.ndarray)
            and value.size == 1
            and value.dtype.kind in "biuf"
        ):
            yield f"{prefix}{key}", value.item()
