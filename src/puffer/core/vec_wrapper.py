"""`VecWrapper`: the face that a batch-level wrapper shows to users."""

from dataclasses import replace
from typing import Any

import numpy as np
from gymnasium.spaces import Box

from puffer.core._actions import ActionWriter
from puffer.core.batch import Batch
from puffer.core.engine import Engine, Infos
from puffer.core.recipe import EnvRecipe
from puffer.core.vec_env import VecEnv, engine_of, settings_of
from puffer.core.wrapper import Wrapper
from puffer.errors import InvalidType, InvalidValue


class VecWrapper(VecEnv):
    """Changes what a vector env shows or is sent, on any backend. It is itself a `VecEnv`.

    A subclass overrides some of the three hooks, and edits the arrays in place. Each hook is given
    the indices of some rows, which with asynchronous batches are not all of them. A learner trains
    on the action that it sampled, and reported returns stay the env's own.

    Attributes:
        envs: The envs that it wraps. Closing either closes both.
    """

    def __init__(self, envs: VecEnv) -> None:
        if not isinstance(envs, VecEnv):
            raise InvalidType(f"{type(self).__name__} wraps envs from puffer.make, not {envs!r}")
        self.envs = envs
        super().__init__(_Hooks(engine_of(envs), self), **settings_of(envs))

    def before_step(self, rows: np.ndarray) -> None:
        """`actions[rows]` are about to be sent, and may be changed."""

    def after_step(self, rows: np.ndarray) -> None:
        """These rows' `rewards`, `observations` and `final_observations` are new."""

    def after_reset(self, rows: np.ndarray) -> None:
        """These rows' `observations` are new, after a call of `reset`. Autoreset is not one."""


class _Hooks(Wrapper):
    """The hooks edit copies, since an env may keep its own values in the batch between steps."""

    def __init__(self, inner: Engine, user: VecWrapper) -> None:
        self._user, theirs = user, inner.batch
        if theirs.spec.device is not None:
            raise InvalidValue("a VecWrapper needs envs on the CPU; make them without device=cuda")
        self._edits_actions = type(user).before_step is not VecWrapper.before_step
        names = ["observations", "rewards", *["actions"] * self._edits_actions]
        super().__init__(inner, theirs.overlay(**{k: getattr(theirs, k).copy() for k in names}))
        self._fresh = None if inner.started else self._fresh
        self._writers: dict[int, tuple[Batch, ActionWriter]] = {}

    @property
    def recipe(self) -> EnvRecipe:
        recipe, ours = self.inner.recipe, f"the wrapper {type(self._user).__name__}"
        source = replace(recipe.source, unrecorded=(*recipe.source.unrecorded, ours))
        return replace(recipe, source=source)

    def after_reset(self, rows: np.ndarray) -> None:
        self._user.after_reset(self._show(rows))

    def after_step(self, rows: np.ndarray) -> None:
        self._user.after_step(self._show(rows))

    def before_step(self, rows: np.ndarray, actions: Any) -> Any:
        if not self._edits_actions:
            return actions
        self.batch.actions[rows] = self._checked(rows, actions)
        self._user.before_step(rows)
        return self.batch.actions[rows]

    def step(self, actions: Any, hold: np.ndarray | None = None) -> Infos:
        if hold is not None:
            self.batch.rewards[self._rows_of(hold)] = 0
        elif not self._edits_actions:  # the usual case, in as few calls as can be
            infos = self.inner.step(actions)
            self._user.after_step(self._show(self.every_row))
            return infos
        return super().step(actions, hold)

    def snapshot(self) -> bytes | None:
        if (data := self.inner.snapshot()) is None:
            return None
        return data + self.batch.observations.tobytes() + self.batch.rewards.tobytes()

    def restore(self, data: bytes) -> None:
        ours = [array.reshape(-1).view(np.uint8) for array in self._shown()]
        start = max(len(data) - sum(map(len, ours)), 0)
        try:
            super().restore(data[:start])
        except ValueError:
            raise InvalidValue("the snapshot is of other envs, or other wrappers") from None
        for array in ours:
            array[:], start = np.frombuffer(data, np.uint8, len(array), start), start + len(array)

    def _shown(self) -> tuple[np.ndarray, np.ndarray]:
        return self.batch.observations, self.batch.rewards

    def _show(self, rows: np.ndarray) -> np.ndarray:
        ours, theirs = self.batch, self.inner.batch
        if len(rows) == len(self.every_row):
            ours.observations[...] = theirs.observations
            ours.rewards[...] = theirs.rewards
        else:
            ours.observations[rows] = theirs.observations[rows]
            ours.rewards[rows] = theirs.rewards[rows]
        return rows

    def _checked(self, rows: np.ndarray, actions: Any) -> np.ndarray:
        """As the envs would take them. A cast alone would round a fraction without a word."""
        if len(rows) not in self._writers:
            spec = self.batch.spec
            bare = replace(spec, observation_space=Box(0, 0, (1,)), observation_fields=())
            scratch = Batch(bare, len(rows) // spec.agents)
            self._writers[len(rows)] = scratch, ActionWriter(scratch)
        scratch, writer = self._writers[len(rows)]
        scratch.masks[:] = self.batch.masks[rows]
        writer.write(actions)
        return scratch.actions
