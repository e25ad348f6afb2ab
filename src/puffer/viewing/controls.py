"""Turns keys into one agent's actions.

An env's ENV_KEYS is a list of `key=action`, where an action of several values has commas between
them. `none` gives the action for when no key is down, and `none=same` repeats the last one.
Without `none`, the game waits for a key. Continuous actions of keys that are down together add up.

In a Discrete space, `-1` is the last action. `key=cursor` is for a square board whose points are
the first actions, row by row: the arrows move a cursor, and that key plays where it is.
"""

import math

import numpy as np
from gymnasium.spaces import Discrete

from puffer.core.batch import Batch
from puffer.core.engine import Engine
from puffer.errors import InvalidValue
from puffer.policy.actors import Actor

_ARROWS = {"up": (-1, 0), "right": (0, 1), "down": (1, 0), "left": (0, -1)}
_CURSOR_COLOUR = (32, 96, 255)


class Cursor:
    """The picture's points must be evenly spaced, with one more space on each side."""

    def __init__(self, key: str, side: int) -> None:
        self.key, self._side = key, side
        self._place = np.full(2, side // 2)

    @property
    def point(self) -> int:
        return int(self._place[0] * self._side + self._place[1])

    def move(self, key: str) -> None:
        self._place = (self._place + _ARROWS.get(key, 0)).clip(0, self._side - 1)

    def drawn_on(self, frame: np.ndarray) -> np.ndarray:
        spacing = np.divide(frame.shape[:2], self._side + 1)
        top, left = ((self._place + 0.5) * spacing).astype(int)
        bottom, right = ((self._place + 1.5) * spacing).astype(int)
        inside, marked = np.s_[top + 3 : bottom - 3, left + 3 : right - 3], frame.copy()
        marked[top:bottom, left:right] = _CURSOR_COLOUR
        marked[inside] = frame[inside]
        return marked


class Controls(Actor):
    """Plays agent 0. `chosen` is its next action, or None if the game is to wait."""

    def __init__(self, engine: Engine, keys: str) -> None:
        super().__init__()
        self._engine, self._spec = engine, engine.batch.spec
        self.chosen: np.ndarray | None = None
        self._actions: dict[str, np.ndarray] = {}
        self._repeats = False
        self._last = np.zeros_like(engine.batch.actions[0])
        self._cursor: Cursor | None = None
        space = self._spec.action_space
        for entry in (keys or _digit_keys(engine)).split():
            if entry == "none=same":
                self._repeats = True
            elif entry.endswith("=cursor") and isinstance(space, Discrete):
                self._cursor = Cursor(entry.partition("=")[0], math.isqrt(space.n))
                self._actions[self._cursor.key] = np.array(self._cursor.point)
            else:
                self._actions[entry.partition("=")[0]] = self._parsed(entry)
        self._idle = self._actions.pop("none", None)

    @property
    def keys(self) -> list[str]:
        return [*(_ARROWS if self._cursor else ()), *self._actions]

    def drawn_on(self, frame: np.ndarray) -> np.ndarray:
        """The frame, with the cursor if there is one."""
        return self._cursor.drawn_on(frame) if self._cursor else frame

    def press(self, pressed: list[str], held: set[str]) -> None:
        """Choose from the keys. Those of illegal moves are ignored."""
        if cursor := self._cursor:
            for key in pressed:
                cursor.move(key)
                if key == cursor.key:
                    self._actions[key] = np.array(cursor.point)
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
            if isinstance(space, Discrete) and action == -1:
                action += space.n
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
