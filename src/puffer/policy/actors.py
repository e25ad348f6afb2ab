"""Actors: whatever chooses actions without learning. Each plays some of a batch's rows."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from puffer.core.batch import Batch
from puffer.core.random_actions import random_actions
from puffer.errors import InvalidValue
from puffer.policy.distribution import choose_actions
from puffer.policy.model import Model
from puffer.policy.row_draws import RowDraws

NOBODY = -1  # in `owners`, which otherwise holds an actor's index for each row


class Actor:
    """It owns its rows' hidden state and its random numbers, unless it is given `draws`."""

    draws: RowDraws | None = None

    def __init__(self, seed: Any = None) -> None:
        self.seed(seed)

    def seed(self, seed: Any) -> None:
        self._rng = np.random.default_rng(seed)

    def act(self, batch: Batch, rows: np.ndarray) -> np.ndarray:
        """An action for each of `rows`, all of which are unmasked."""
        raise NotImplementedError

    def reset(self, rows: np.ndarray) -> None:
        """The rows' episodes have ended."""

    def _rng_for(self, rows: np.ndarray) -> Any:
        return self.draws.of(rows) if self.draws else self._rng


class ModelActor(Actor):
    """`state` has a row for each of the batch's. Actors that never share a row may share it."""

    def __init__(
        self,
        model: Model,
        state: np.ndarray,
        deterministic: bool = False,
        seed: Any = None,
        ignores_masks: bool = False,
    ) -> None:
        super().__init__(seed)
        self._ignores_masks = ignores_masks
        self.model, self._state, self._deterministic = model, state, deterministic

    def act(self, batch: Batch, rows: np.ndarray) -> np.ndarray:
        outputs, self._state[rows] = self.model.forward(batch.observations[rows], self._state[rows])
        rng = None if self._deterministic else self._rng_for(rows)
        legal = None if self._ignores_masks else _legal(batch, rows)
        actions = choose_actions(self.model, outputs["action"], legal, rng)
        return batch.spec.within_bounds(actions, rows)

    def reset(self, rows: np.ndarray) -> None:
        self._state[rows] = 0


class RandomActor(Actor):
    def act(self, batch: Batch, rows: np.ndarray) -> np.ndarray:
        actions = random_actions(batch.spec, len(rows), self._rng_for(rows), _legal(batch, rows))
        return batch.spec.within_bounds(actions, rows)


class FunctionActor(Actor):
    """A user's function from (observations, action masks) to actions."""

    def __init__(self, function: Callable[[Any, Any], Any]) -> None:
        super().__init__()
        self._function = function

    def act(self, batch: Batch, rows: np.ndarray) -> np.ndarray:
        actions = np.asarray(self._function(batch.observations[rows], _legal(batch, rows)))
        shape = (len(rows), *batch.spec.action_shape)
        if actions.shape != shape or actions.dtype.kind not in "iuf":
            raise InvalidValue(
                f"the opponent must return numbers of shape {shape}, "
                f"not {actions.dtype} of shape {actions.shape}"
            )
        return actions


def seed_actors(actors: Sequence[Actor], *key: int) -> None:
    """Give each its own stream."""
    seeds = np.random.SeedSequence(key).generate_state(len(actors), np.uint64)
    for actor, seed in zip(actors, seeds.tolist(), strict=True):
        actor.seed(seed)


def _legal(batch: Batch, rows: np.ndarray) -> np.ndarray | None:
    return None if batch.action_masks is None else batch.action_masks[rows]
