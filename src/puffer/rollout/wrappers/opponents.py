"""Opponents for self-play: a learner sees an opponent's row as one that never acts."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from threadpoolctl import ThreadpoolController

from puffer.core.engine import Engine
from puffer.errors import InvalidValue
from puffer.policy.actors import NOBODY, Actor, RandomActor
from puffer.policy.row_draws import RowDraws
from puffer.rollout.play import end_episodes, fill_actions, home_rows
from puffer.rollout.wrappers.portable import PortableWrapper

_RANDOM = 0  # its place among the actors; past policies follow
_HIDDEN = ("rewards", "terminals", "truncations")


class Opponents(PortableWrapper):
    """The first envs of a two-player game are played against random play, and the next against
    past policies. In the rest, the learner has both sides.

    An opponent's row is masked, and shows no reward or flag.
    """

    def __init__(
        self,
        inner: Engine,
        random_share: float,
        past_share: float,
        past: Sequence[Actor] = (),
    ) -> None:
        batch = inner.batch
        if batch.spec.device is not None:
            raise InvalidValue("opponents play on the CPU; make the envs without `device`")
        own: Any = {name: np.zeros_like(getattr(batch, name)) for name in ("masks", *_HIDDEN)}
        super().__init__(inner, batch.overlay(**own))
        self.actors: list[Actor] = [RandomActor(), *past]
        self.owners = np.full(batch.num_rows, NOBODY)
        self.games = np.zeros(self.num_envs, np.int64)  # begun in each env
        all_envs, first = self.all_envs, self.first_env
        self._settings = random_share, past_share
        self._random_envs = math.ceil(random_share * all_envs)  # these two count from the run's 0
        self._opposed_envs = self._random_envs + math.ceil(past_share * all_envs)
        opposed = range(2 * self._opposed_envs)
        self.draws = RowDraws(batch.spec, opposed[2 * first :][: batch.num_rows], len(opposed))
        self._blas = ThreadpoolController().select(user_api="blas")

    def after_reset(self, rows: np.ndarray) -> None:
        for actor in self.actors:
            actor.reset(rows)
        self.after_step(rows)

    def before_step(self, rows: np.ndarray, actions: Any) -> np.ndarray:
        actions = np.array(actions)
        self.draws.advance()
        for actor in self.actors:
            actor.draws = self.draws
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

    def arguments(self) -> tuple[Any, ...]:
        return *self._settings, tuple(self.actors[1:])

    def state_of(self, envs: range) -> tuple[np.ndarray, Any]:
        return self.games[envs.start : envs.stop], self.draws.position

    def load_state(self, envs: range, state: tuple[np.ndarray, Any]) -> None:
        self.games[envs.start : envs.stop], self.draws.position = state
        self._assign(np.array(envs), self.every_row[self.rows_of(envs)])

    def assign_all(self) -> None:
        """Follow a change to `actors`, to `games` or to the envs' state."""
        self._assign(np.arange(self.num_envs), self._awaited)

    def _assign(self, envs: np.ndarray, rows: np.ndarray) -> None:
        """Choose who plays in `envs`, and mask `rows` accordingly.

        Who plays where follows from `games` and the number of actors alone.
        """
        envs = envs[envs < self._opposed_envs - self.first_env]
        games, pool, envs = self.games[envs], len(self.actors) - 1, envs + self.first_env
        past = 1 + (envs + games // 2) % pool if pool else _RANDOM
        home = home_rows(envs, games) - 2 * self.first_env
        self.owners[home] = NOBODY
        self.owners[home ^ 1] = np.where(envs < self._random_envs, _RANDOM, past)
        self.batch.masks[rows] = self.inner.batch.masks[rows] & (self.owners[rows] == NOBODY)
