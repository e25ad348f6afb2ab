"""A trained policy, acting on raw observations."""

import warnings
from typing import Any

import numpy as np

from puffer.config.settings import PolicyConfig
from puffer.errors import InvalidType, InvalidValue, checked_int
from puffer.policy.distribution import choose_actions
from puffer.policy.model import Model
from puffer.policy.stacking import on_single_frames


class Policy:
    """Chooses actions for a batch of observations.

    Get one from `puffer.load` or `puffer.train`; the constructor is private.
    """

    def __init__(self, model: Model, config: PolicyConfig) -> None:
        self._model, self._config = on_single_frames(model), config
        self._rng = np.random.default_rng()

    def seed(self, seed: int) -> None:
        """Make the actions that `act` samples repeatable."""
        self._rng = np.random.default_rng(checked_int("seed", seed, 0))

    def initial_state(self, n: int) -> np.ndarray:
        """The hidden state of `n` agents, for `act`. An MLP's is empty."""
        return self._model.initial_state(checked_int("n", n, 0))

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
            deterministic: Take the likeliest action instead of sampling one.
        """
        rows = self._checked_rows(obs)
        legal = self._checked_masks(action_masks, len(rows))
        outputs, after = self._model.forward(rows, self._checked_state(state, starts, len(rows)))
        if state is not None and after.size:
            state[...] = after
        rng = None if deterministic else self._rng
        return choose_actions(self._model, outputs["action"], legal, rng)

    def _checked_rows(self, obs: Any) -> np.ndarray:
        rows, spaces = np.asarray(obs), self._model.spaces
        if rows.dtype.kind not in "biuf":
            raise InvalidType(f"act needs a batch of flat observations, not {type(obs).__name__}")
        if rows.ndim == 0 or rows.shape[1:] != spaces.observation_shape:
            wanted = ", ".join(["n", *map(str, spaces.observation_shape)])
            hint = "; for one observation, pass obs[None]" * (
                rows.shape == spaces.observation_shape
            )
            raise InvalidValue(
                f"act needs observations of shape ({wanted}), not {rows.shape}{hint}"
            )
        if not spaces.is_numeric and not np.array_equal(
            rows, rows.astype(spaces.observation_dtype), equal_nan=True
        ):
            raise InvalidValue(f"these observations must fit {spaces.observation_dtype} exactly")
        return rows

    def _checked_masks(self, action_masks: Any, count: int) -> np.ndarray | None:
        if action_masks is None:
            if self._model.spaces.masks_from_method:
                warnings.warn(
                    "this policy was trained with the env's action_masks(), so without them it may "
                    "choose an illegal action; pass action_masks",
                    stacklevel=3,
                )
            elif self._model.spaces.has_action_masks:
                raise InvalidValue("this policy was trained with action masks; pass action_masks")
            return None
        legal, shape = np.asarray(action_masks, bool), (count, sum(self._model.spaces.choices))
        if legal.shape != shape:
            raise InvalidValue(f"action_masks must have shape {shape}, not {legal.shape}")
        return legal

    def _checked_state(self, state: Any, starts: Any, count: int) -> np.ndarray:
        """A copy of the state, cleared where episodes start."""
        fresh = self._model.initial_state(count)
        if 0 in fresh.shape[1:]:
            return fresh
        if not isinstance(state, np.ndarray) or state.dtype != fresh.dtype:
            reason = "stacks frames" if self._config.frame_stack > 1 else "is recurrent"
            raise InvalidValue(f"this policy {reason}; pass state=policy.initial_state(n)")
        if state.shape != fresh.shape:
            raise InvalidValue(f"state must have shape {fresh.shape}, not {state.shape}")
        going_on = np.ones(count, bool) if starts is None else ~np.asarray(starts, bool)
        if going_on.shape != (count,):
            raise InvalidValue(f"starts must have shape ({count},), not {going_on.shape}")
        fresh[going_on] = state[going_on]
        return fresh


def model_of(policy: Policy) -> Model:
    """What is behind the facade. It reads the env's own rows, and stacks any frames itself."""
    return policy._model  # noqa: SLF001


def config_of(policy: Policy) -> PolicyConfig:
    """The settings that the policy was trained with."""
    return policy._config  # noqa: SLF001
