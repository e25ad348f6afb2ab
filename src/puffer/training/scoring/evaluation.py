"""Loads policies and scores them."""

import contextlib
import os
import warnings
from collections.abc import Callable
from typing import Any, overload

from puffer.base import VecEnv
from puffer.errors import checked_int
from puffer.ocean import catalog
from puffer.ocean.common import OceanBase
from puffer.ocean.env import OceanEnv
from puffer.training.policies.players import as_player
from puffer.training.policies.policy import Policy
from puffer.training.scoring import match, solo
from puffer.training.scoring.results import Evaluation, Match
from puffer.training.storage import checkpoint, run_folder
from puffer.vector import make

Source = Policy | str | os.PathLike[str]

SEED = 0x5EED_E7A1  # far from the seeds that people train with
_MOST_OCEAN_ENVS = 1024
_MOST_PYTHON_ENVS = 8


def load(source: str | os.PathLike[str], *, policy: Any = None) -> Policy:
    """The policy in a checkpoint file, in a run's folder, or in the "latest" run under runs/.

    A checkpoint holds no code, so a module of your own must be given again as `policy`.
    """
    return checkpoint.read(run_folder.find_checkpoint(source)).policy._with_module(policy)


@overload
def evaluate(
    policy: Source,
    env: Any,
    episodes: int = ...,
    *,
    opponent: None = ...,
    deterministic: bool | None = ...,
    seed: int = ...,
    max_episode_steps: int = ...,
    **make_args: Any,
) -> Evaluation: ...


@overload
def evaluate(
    policy: Source,
    env: Any,
    episodes: int = ...,
    *,
    opponent: Source | Callable[[Any, Any], Any],
    deterministic: bool | None = ...,
    seed: int = ...,
    max_episode_steps: int = ...,
    **make_args: Any,
) -> Match: ...


def evaluate(
    policy: Source,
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
    `seed` is for the envs and for any drawn actions. Other keywords go to `puffer.make`, where
    `preprocess` and `drop` are by default those that the policy was trained with.
    """
    episodes = checked_int("episodes", episodes)
    max_episode_steps = checked_int("max_episode_steps", max_episode_steps)
    if deterministic not in (None, True, False):
        raise TypeError(f"deterministic must be True, False or None, not {deterministic!r}")
    if isinstance(policy, str | os.PathLike):
        policy = load(policy)
    if not isinstance(policy, Policy):
        raise TypeError(
            f"policy must come from puffer.load or be run.policy, not a {type(policy).__name__}"
        )
    if isinstance(opponent, str | os.PathLike) and opponent != "random":
        opponent = load(opponent)
    if deterministic is None:
        deterministic = not isinstance(opponent, Policy)
    with contextlib.ExitStack() as stack:
        if not isinstance(env, VecEnv):
            make_args = policy._config.make_arguments | make_args
            env = stack.enter_context(envs_for(episodes, env, make_args))
        elif make_args:
            raise TypeError(f"{', '.join(make_args)} cannot apply to envs that are already made")
        if isinstance(env, OceanBase) and not isinstance(env, OceanEnv):
            # Policies act on the CPU, where envs that are on a GPU give the same bytes.
            env = stack.enter_context(OceanEnv(env._definition, env.num_envs, params=env._values))
        policy._spaces.require_match(env)
        how = episodes, deterministic, seed, max_episode_steps
        if opponent is None:
            result, stopped = solo.play(policy, env, *how)
        else:
            result, stopped = match.play((policy, as_player(opponent, env)), env, *how)
    if stopped:
        message = f"an episode of {env.name} was stopped after {max_episode_steps=}"
        warnings.warn(message, stacklevel=2)
    return result


def envs_for(episodes: int, env: Any, make_args: dict[str, Any]) -> VecEnv:
    """As many envs as suit `episodes`, unless the arguments say how many."""
    make_args = {"copy": False} | make_args
    if "num_envs" in make_args or isinstance(env, list | tuple):
        return make(env, **make_args)
    if catalog.locate(env):
        with make(env, **make_args) as one:
            return make(env, _ocean_count(episodes, one), **make_args)
    return make(env, min(episodes, _MOST_PYTHON_ENVS), **make_args)


def ocean_envs_for(episodes: int, like: OceanBase) -> VecEnv:
    """From the code that `like` runs: its header may have been edited since."""
    return OceanEnv(like._definition, _ocean_count(episodes, like), params=like._values, copy=False)


def _ocean_count(episodes: int, like: VecEnv) -> int:
    return min(-(-episodes // like.agents_per_env), _MOST_OCEAN_ENVS)
