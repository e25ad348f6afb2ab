"""Loads policies and scores them."""

import contextlib
import os
import warnings
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from puffer.base import VecEnv
from puffer.errors import checked_int
from puffer.ocean import catalog
from puffer.ocean.common import OceanBase
from puffer.ocean.env import OceanEnv
from puffer.training.learning.learner import not_finite
from puffer.training.policies.players import as_player
from puffer.training.policies.policy import Policy
from puffer.training.scoring import match
from puffer.training.storage import checkpoint, run_folder
from puffer.vector import make

SEED = 0x5EED_E7A1  # far from the seeds that people train with
_MOST_OCEAN_ENVS = 1024
_MOST_PYTHON_ENVS = 8


@dataclass(frozen=True)
class Evaluation:
    """The undiscounted return and the length of each episode played."""

    returns: np.ndarray = field(repr=False)
    lengths: np.ndarray = field(repr=False)

    @property
    def episodes(self) -> int:
        return len(self.returns)

    @property
    def mean_return(self) -> float:
        return float(self.returns.mean())

    @property
    def std_return(self) -> float:
        return float(self.returns.std())

    def __repr__(self) -> str:
        return f"<return {self.mean_return:g} ± {self.std_return:g} over {self.episodes} episodes>"


@dataclass(frozen=True, repr=False)
class Match(Evaluation):
    """The policy's side of each game against an opponent. The larger return wins."""

    opponent_returns: np.ndarray

    @property
    def win_rate(self) -> float:
        return float((self.returns > self.opponent_returns).mean())

    @property
    def draw_rate(self) -> float:
        return float((self.returns == self.opponent_returns).mean())

    @property
    def loss_rate(self) -> float:
        return float((self.returns < self.opponent_returns).mean())

    def __repr__(self) -> str:
        return f"<{self._rates()} of {self.episodes} games>"

    def _rates(self) -> str:
        return f"won {self.win_rate:.1%}, drew {self.draw_rate:.1%}, lost {self.loss_rate:.1%}"


def load(source: str | os.PathLike[str], *, policy: Any = None) -> Policy:
    """The policy in a checkpoint file, in a run's folder, or in the "latest" run under runs/.

    A checkpoint holds no code, so a module of your own must be given again as `policy`.
    """
    return checkpoint.read(run_folder.find_checkpoint(source)).policy._with_module(policy)


def evaluate(
    policy: Policy | str | os.PathLike[str],
    env: Any,
    episodes: int = 100,
    *,
    opponent: Any = None,
    deterministic: bool | None = None,
    seed: int = SEED,
    max_episode_steps: int = 30_000,
    **make_args: Any,
) -> Evaluation:
    """Score a policy, or a checkpoint, on made envs or on whatever `puffer.make` takes.

    Each env plays a fixed number of episodes, so that short ones are not favoured. With several
    agents, the envs play `episodes / agents` games, rounded up, and every life in them counts.
    An env whose episode outlasts `max_episode_steps` stops there, with a warning.

    In a two-player game, `opponent` is "random", a policy, a checkpoint, or a function from
    (observations, action masks) to actions. The sides then swap after each of `episodes` games,
    and the result also has `win_rate`, `draw_rate`, `loss_rate` and `opponent_returns`.

    `deterministic` is on by default, except between two policies, which would repeat one game.
    """
    episodes = checked_int("episodes", episodes)
    max_episode_steps = checked_int("max_episode_steps", max_episode_steps)
    if isinstance(policy, str | os.PathLike):
        policy = load(policy)
    if not isinstance(policy, Policy):
        raise TypeError(f"policy must come from puffer.load or puffer.train, not be {policy!r}")
    if isinstance(opponent, str | os.PathLike) and opponent != "random":
        opponent = load(opponent)
    if deterministic is None:
        deterministic = not isinstance(opponent, Policy)
    with contextlib.ExitStack() as stack:
        if not isinstance(env, VecEnv):
            make_args.setdefault("preprocess", policy._config.preprocess)
            env = stack.enter_context(_make_for(episodes, env, make_args))
        elif make_args:
            raise TypeError(f"{', '.join(make_args)} cannot apply to envs that are already made")
        if isinstance(env, OceanBase) and not isinstance(env, OceanEnv):
            # Policies act on the CPU, where envs that are on a GPU give the same bytes.
            env = stack.enter_context(OceanEnv(env._definition, env.num_envs, params=env._values))
        policy._spaces.require_match(env)
        if opponent is not None:
            sides = policy, as_player(opponent, env)
            returns, lengths, stopped = match.play(
                sides, env, episodes, deterministic, seed, max_episode_steps
            )
            if stopped:
                _warn_of_stop(env, max_episode_steps, stacklevel=2)
            return Match(returns[:, 0], lengths, returns[:, 1])
        if not deterministic:
            policy.seed(seed)
        env.async_reset(seed)
        return _play(policy, env, episodes, deterministic, max_episode_steps)


def _warn_of_stop(envs: VecEnv, limit: int, stacklevel: int) -> None:
    message = f"an episode of {envs.name} was stopped after max_episode_steps={limit}"
    warnings.warn(message, stacklevel=stacklevel + 1)


def _make_for(episodes: int, env: Any, make_args: dict[str, Any]) -> VecEnv:
    make_args = {"copy": False} | make_args
    if "num_envs" in make_args or isinstance(env, list | tuple):
        return make(env, **make_args)
    if catalog.locate(env):
        with make(env, **make_args) as one:
            return make(env, min(-(-episodes // one.agents_per_env), _MOST_OCEAN_ENVS), **make_args)
    return make(env, min(episodes, _MOST_PYTHON_ENVS), **make_args)


def _play(
    policy: Policy, envs: VecEnv, episodes: int, deterministic: bool, limit: int
) -> Evaluation:
    agents, batch = envs.agents_per_env, envs._batch
    games = -(-episodes // agents)
    games_left = (games + np.arange(envs.num_envs)[::-1]) // envs.num_envs
    age = np.full(envs.num_envs, -1)  # steps into the current game
    returns, lengths = np.zeros(envs.num_agents), np.zeros(envs.num_agents, np.int64)
    finished: list[tuple[int, float, int]] = []
    state = policy.initial_state(envs.num_agents)
    while True:
        rows = envs.recv()[5]
        members = rows[::agents] // agents
        returns[rows] += batch.rewards[rows]
        age[members] += 1
        restarted = batch.env_resets[members] & (age[members] > 0)
        overdue = ~restarted & (age[members] >= limit) & (games_left[members] > 0)
        ended = batch.terminals[rows] | batch.truncations[rows]
        if overdue.any():
            _warn_of_stop(envs, limit, stacklevel=3)
            ended |= overdue.repeat(agents) & (lengths[rows] > 0)
        for row in rows[ended]:
            if not np.isfinite(returns[row]):
                raise not_finite(envs, "reward", row)
            if games_left[row // agents] > 0:
                finished.append((row, returns[row], lengths[row]))
            returns[row] = lengths[row] = state[row] = 0
        games_left[members[restarted]] -= 1
        games_left[members[overdue]] = age[members[restarted]] = 0
        if games_left.max() <= 0:
            break
        live = batch.masks[rows]
        acting = rows[live]
        memory = state[acting]
        actions = np.zeros((len(rows), *batch.spec.action_shape), batch.spec.action_dtype)
        actions[live] = policy.act(
            batch.observations[acting],
            action_masks=None if batch.action_masks is None else batch.action_masks[acting],
            state=memory,
            deterministic=deterministic,
        )
        state[acting] = memory
        lengths[acting] += 1
        envs.send(actions)
    finished.sort(key=lambda life: life[0])  # the same order however the envs were batched
    return Evaluation(
        np.array([life[1] for life in finished]), np.array([life[2] for life in finished])
    )
