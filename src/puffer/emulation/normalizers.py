"""Wrappers that scale by running statistics, which each env keeps for itself."""

from typing import Any

import gymnasium
from gymnasium.envs.registration import EnvSpec
from gymnasium.wrappers import NormalizeObservation, NormalizeReward

from puffer.emulation import access
from puffer.emulation._loop import as_reward


def normalizers(env: Any) -> tuple[bool, bool]:
    """Whether the env's observations are scaled in that way, and whether its rewards are."""
    kinds = {kind for layer in access.layers(env) for kind in type(layer).__mro__}
    return NormalizeObservation in kinds, NormalizeReward in kinds


class RewardMeter(gymnasium.Wrapper):
    """Adds up the rewards that pass through it. Its reader clears `total` for each episode."""

    total = 0.0

    @property
    def spec(self) -> EnvSpec | None:  # type: ignore[override]
        """Without the meter, so that `gymnasium.make` builds the user's env from it."""
        return self.env.spec

    def step(self, action: Any) -> Any:
        result = self.env.step(action)
        self.total += as_reward(result[1])
        return result


def meter_unscaled_rewards(env: Any) -> RewardMeter | None:
    """Put a meter just inside the env's innermost NormalizeReward, if it has one."""
    scalers = [layer for layer in access.layers(env) if isinstance(layer, NormalizeReward)]
    if not scalers:
        return None
    if isinstance(scalers[-1].env, RewardMeter):
        return scalers[-1].env
    scalers[-1].env = meter = RewardMeter(scalers[-1].env)
    return meter
