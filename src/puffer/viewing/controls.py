"""Turns keys into one agent's actions.

An env's ENV_KEYS is a list of `key=action`, where an action of several values has commas between
them. `none` gives the action for when no key is down, and `none=same` repeats the last one.
Without `none`, the game waits for a key. Continuous actions of keys that are down together add up.
"""

import numpy as np
from gymnasium.spaces import Discrete

from puffer.core.batch import Batch
from puffer.core.engine import Engine
from puffer.errors import InvalidValue
from puffer.policy.actors import Actor


class Controls(Actor):
    """Plays agent 0. `chosen` is its next action, or None if the game is to wait."""

    def __init__(self, engine: Engine, keys: str) -> None:
        super().__init__()
        self._engine, self._spec = engine, engine.batch.spec
        self.chosen: np.ndarray | None = None
        self._actions: dict[str, np.ndarray] = {}
        self._repeats = False
        self._last = np.zeros_like(engine.batch.actions[0])
        for entry in (keys or _digit_keys(engine)).split():
            if entry == "none=same":
                self._repeats = True
            else:
                self._actions[entry.partition("=")[0]] = self._parsed(entry)
        self._idle = self._actions.pop("none", None)

    @property
    def keys(self) -> list[str]:
        return list(self._actions)

    def press(self, pressed: list[str], held: set[str]) -> None:
        """Choose from the keys. Those of illegal moves are ignored."""
        self.chosen = self._action(pressed, held)

    def act(self, batch: Batch, rows: np.ndarray) -> np.ndarray:
        assert self.chosen is not None
        return self.chosen[None]

    def _action(self, pressed: list[str], held: set[str]) -> np.ndarray | None:
        waits = self._idle is None and not self._repeats
        keys = pressed if waits else [*sorted(held.difference(pressed)), *pressed]
        keys = [key for key in keys if key in self._actions and self._is_legal(self._actions[key])]
        if not keys:
            return self._last if self._repeats else self._idle
        if self._spec.choices:
            self._last = self._actions[keys[-1]]
        else:
            self._last = np.sum([self._actions[key] for key in dict.fromkeys(keys)], axis=0)
        return self._last

    def _is_legal(self, action: np.ndarray) -> bool:
        masks, choices = self._engine.batch.action_masks, self._spec.choices
        if masks is None:
            return True
        firsts = np.cumsum([0, *choices[:-1]])
        return bool(masks[0, firsts + action.ravel()[: len(choices)].astype(int)].all())

    def _parsed(self, entry: str) -> np.ndarray:
        space = self._spec.action_space
        try:
            values = np.array(entry.partition("=")[2].split(","), self._last.dtype)
            action = values.reshape(self._last.shape)
            if space.contains(action):
                return action
        except (ValueError, OverflowError):
            pass
        raise InvalidValue(
            f"{entry!r} in {self._engine.name}'s ENV_KEYS is not key=action in {space}"
        )


def _digit_keys(engine: Engine) -> str:
    space = engine.batch.spec.action_space
    if not isinstance(space, Discrete) or space.n > 9:
        raise InvalidValue(
            f"{engine.name} names no keys, and its actions, {space}, do not fit the digits 1 to 9"
        )
    digits = " ".join(f"{action + 1}={action}" for action in range(space.n))
    return digits if engine.batch.action_masks is not None else f"{digits} none=same"
