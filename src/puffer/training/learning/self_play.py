"""Self-play against a pool: the learner sees an opponent's row as one that never acts."""

import copy
import math
from collections.abc import Callable
from typing import Any

import numpy as np
from threadpoolctl import ThreadpoolController

from puffer.base import Received, VecEnv
from puffer.training.learning.learner import Learner, Losses, Rates, Rollout
from puffer.training.policies.mlp import Tensors
from puffer.training.policies.normalizer import Normalizer
from puffer.training.policies.players import (
    NOBODY,
    Cast,
    RandomPlayer,
    home_rows,
    require_two_players,
)
from puffer.training.policies.policy import Policy
from puffer.training.policies.spaces import PolicySpaces
from puffer.training.settings.config import Config, TrainConfig

_RANDOM = 0  # its place among the players; the pool follows
_HIDDEN = ("rewards", "terminals", "truncations")


def learner_for(envs: VecEnv, config: Config, build: Callable[[VecEnv], Learner]) -> Learner:
    """What `build` makes of `envs`, or of a view of them with opponents, if the settings ask."""
    train = config.train
    if train.self_play:
        require_two_players(envs, "train.self_play")
        if train.past_share + train.random_share > 1 + 1e-9:
            raise ValueError("train.past_share and train.random_share must add up to at most 1")
        if train.stop_at_return is not None and not train.eval_interval:
            raise ValueError(
                "in self-play, returns in training do not show progress, "
                "so train.stop_at_return needs train.eval_interval"
            )
    return SelfPlay(Arena(envs, train), train, build) if train.has_opponents else build(envs)


class Arena(VecEnv):
    """`envs` for a learner, which drives it by `async_reset`, `recv` and `send`.

    The first envs are played against random play, the next against the pool, and in the rest the
    learner has both sides. An opponent's row is masked, and shows no reward or flag.
    """

    def __init__(self, envs: VecEnv, config: TrainConfig) -> None:
        self._policy_spaces = PolicySpaces.of(envs)
        self.cast = Cast(envs, [RandomPlayer(self._policy_spaces)])
        batch = copy.copy(envs._batch)
        for name in ("masks", *_HIDDEN):
            setattr(batch, name, np.zeros_like(getattr(batch, name)))
        super().__init__(envs.name, batch, seed=0, copy=False, batch_size=envs.batch_size)
        self._envs, self._seed_bits = envs, envs._seed_bits
        self._random_envs = math.ceil(config.random_share * envs.num_envs)
        self._opposed_envs = self._random_envs + math.ceil(config.past_share * envs.num_envs)
        self.games = np.zeros(envs.num_envs, np.int64)  # begun in each env
        self._rows = np.arange(envs.num_agents)  # those that `send` is to answer

    def async_reset(self, seed: Any = None) -> None:
        self._envs.async_reset(seed)
        self.games[:] = 0

    def recv(self) -> Received:
        *_, infos, rows, _ = self._envs.recv()
        self._rows, own, real = rows, self._batch, self._envs._batch
        learns = self.cast.owners[rows] == NOBODY  # in the game that these results are from
        for name in _HIDDEN:
            getattr(own, name)[rows] = getattr(real, name)[rows] * learns
        self.cast.forget(rows)
        members = rows[::2] // 2
        restarted = members[real.env_resets[members]]
        self.games[restarted] += 1
        self._seat(restarted)
        own.masks[rows] = real.masks[rows] & (self.cast.owners[rows] == NOBODY)
        view = rows if len(rows) < self.num_agents else slice(None)
        results = own.observations[view], own.rewards[view], own.terminals[view]
        return *results, own.truncations[view], infos, rows, own.masks[view]

    def send(self, actions: Any) -> None:
        actions = np.array(actions)
        self.cast.act(self._rows, actions)
        self._envs.send(actions)

    def seat_all(self) -> None:
        """Follow a change to the pool, to `games` or to the envs' state."""
        self._seat(np.arange(self.num_envs))
        rows = self._rows
        self.masks[rows] = self._envs.masks[rows] & (self.cast.owners[rows] == NOBODY)

    def _seat(self, members: np.ndarray) -> None:
        """Who plays where follows from `games` and the size of the pool alone."""
        members = members[members < self._opposed_envs]
        games, pool = self.games[members], len(self.cast.players) - 1
        past = 1 + (members + games // 2) % pool if pool else _RANDOM
        home = home_rows(members, games)
        self.cast.owners[home] = NOBODY
        self.cast.owners[home ^ 1] = np.where(members < self._random_envs, _RANDOM, past)


class SelfPlay:
    """A learner on an arena. A copy of its policy regularly replaces the oldest in the pool."""

    def __init__(
        self, arena: Arena, config: TrainConfig, build: Callable[[VecEnv], Learner]
    ) -> None:
        self._arena, self._cast, self._config = arena, arena.cast, config
        self._learner = learner = build(arena)
        self.name, self.device, self.threads = learner.name, learner.device, learner.threads
        self._memory = learner.policy().initial_state(arena.num_agents)  # the whole pool's
        self._cast.memories.append(self._memory)
        self._updates = self._additions = 0
        self._libraries = ThreadpoolController()

    def collect(self) -> Rollout:
        self._cast.seed(self._config.seed, self._updates)
        # The opponents' products are small, and BLAS threads would go on spinning in the update.
        with self._libraries.limit(limits=1, user_api="blas"):
            return self._learner.collect()

    def update(self, rates: Rates) -> Losses:
        losses, config = self._learner.update(rates), self._config
        self._updates += 1
        if config.past_share and self._updates % config.pool_interval == 0:
            place = 1 + self._additions % config.pool_size
            self._cast.players[place : place + 1] = [self.policy()]
            self._additions += 1
            self._arena.seat_all()
        return losses

    def policy(self) -> Policy:
        return self._learner.policy()

    def state(self) -> Tensors:
        state = self._learner.state() | {
            "pool.counters": np.array([self._updates, self._additions]),
            "pool.games": self._arena.games.copy(),
            "pool.memory": self._memory.copy(),
        }
        for index, member in enumerate(self._cast.players[1:]):
            state |= {f"pool.{index}.policy.{k}": v for k, v in member._weights.items()}
            if normalizer := member._normalizer:
                state[f"pool.{index}.normalizer"] = np.stack([normalizer.mean, normalizer.variance])
        return state

    def restore(self, policy: Policy, state: Tensors, same_envs: bool) -> None:
        self._learner.restore(policy, state, same_envs)
        if "pool.counters" in state:
            self._updates, self._additions = state["pool.counters"].tolist()
            members = (self._member(state, index) for index in range(self._config.pool_size))
            self._cast.players[1:] = pool = [member for member in members if member]
            if len(pool) < self._config.pool_size:  # the next goes to the first free place
                self._additions = len(pool)
            if same_envs:
                self._arena.games[:] = state["pool.games"]
                self._memory[:] = state["pool.memory"]
        self._arena.seat_all()

    def _member(self, state: Tensors, index: int) -> Policy | None:
        like, prefix = self.policy(), f"pool.{index}.policy."
        if not any(name.startswith(prefix) for name in state):
            return None
        weights = {k: state[prefix + k].reshape(v.shape) for k, v in like._weights.items()}
        normalizer = Normalizer(*state[f"pool.{index}.normalizer"]) if like._normalizer else None
        member = type(like)(like._spaces, like._config, weights, normalizer)
        return member._with_module(getattr(like, "_module", None))
