"""Opponents for self-play: a learner sees an opponent's row as one that never acts."""

import math
from typing import Any

import numpy as np
from threadpoolctl import ThreadpoolController

from puffer.core.engine import Engine
from puffer.core.wrapper import Wrapper
from puffer.errors import InvalidValue
from puffer.policy.actors import NOBODY, Actor, RandomActor
from puffer.rollout.play import end_episodes, fill_actions, home_rows

_RANDOM = 0  # its place among the actors; past policies follow
_HIDDEN = ("rewards", "terminals", "truncations")


class Opponents(Wrapper):
    """The first envs of a two-player game are played against random play, and the next against
    past policies. In the rest, the learner has both sides.

    An opponent's row is masked, and shows no reward or flag.
    """

    def __init__(self, inner: Engine, random_share: float, past_share: float) -> None:
        batch = inner.batch
        if batch.spec.device is not None:
            raise InvalidValue("opponents play on the CPU; make the envs without `device`")
        own: Any = {name: np.zeros_like(getattr(batch, name)) for name in ("masks", *_HIDDEN)}
        super().__init__(inner, batch.overlay(**own))
        self.actors: list[Actor] = [RandomActor()]
        self.owners = np.full(batch.num_rows, NOBODY)
        self.games = np.zeros(self.num_envs, np.int64)  # begun in each env
        self._random_envs = math.ceil(random_share * self.num_envs)
        self._opposed_envs = self._random_envs + math.ceil(past_share * self.num_envs)
        self._blas = ThreadpoolController().select(user_api="blas")

    def after_reset(self, rows: np.ndarray) -> None:
        for actor in self.actors:
            actor.reset(rows)
        self.after_step(rows)

    def before_step(self, rows: np.ndarray, actions: Any) -> np.ndarray:
        actions = np.array(actions)
        # The opponents' products are small, and BLAS threads would go on spinning in the update.
        with self._blas.limit(limits=1):
            fill_actions(actions, self.actors, self.owners, self.inner.batch, rows)
        return actions

    def after_step(self, rows: np.ndarray) -> None:
        real = self.inner.batch
        learns = self.owners[rows] == NOBODY  # in the game that these results are from
        for name in _HIDDEN:
            getattr(self.batch, name)[rows] = getattr(real, name)[rows] * learns
        end_episodes(self.actors, real, rows)
        envs = rows[::2] // 2
        restarted = envs[real.env_resets[envs]]
        self.games[restarted] += 1
        self._assign(restarted, rows)

    def assign_all(self) -> None:
        """Follow a change to `actors`, to `games` or to the envs' state."""
        self._assign(np.arange(self.num_envs), self._awaited)

    def _assign(self, envs: np.ndarray, rows: np.ndarray) -> None:
        """Choose who plays in `envs`, and mask `rows` accordingly.

        Who plays where follows from `games` and the number of actors alone.
        """
        envs = envs[envs < self._opposed_envs]
        games, pool = self.games[envs], len(self.actors) - 1
        past = 1 + (envs + games // 2) % pool if pool else _RANDOM
        home = home_rows(envs, games)
        self.owners[home] = NOBODY
        self.owners[home ^ 1] = np.where(envs < self._random_envs, _RANDOM, past)
        self.batch.masks[rows] = self.inner.batch.masks[rows] & (self.owners[rows] == NOBODY)
