"""Finds the envs for a run's evaluations."""

import contextlib
from collections.abc import Callable, Mapping
from typing import Any

from puffer.base import VecEnv
from puffer.ocean.common import OceanBase
from puffer.training.policies.policy import Policy
from puffer.training.policies.spaces import PolicySpaces
from puffer.training.scoring.evaluation import envs_for, evaluate, ocean_envs_for
from puffer.training.settings.config import Config


def scorer(
    stack: contextlib.ExitStack,
    config: Config,
    env: Any,
    envs: VecEnv,
    arguments: Mapping[str, Any],
    eval_env: Any,
) -> Callable[[Policy], float]:
    """Evaluates a policy that trains on `envs`, which were made from `env` and `arguments`.

    Only a lone closing evaluation may use those envs themselves. An Ocean env is copied for each
    evaluation. Any others are made now, so that a mistake costs no training; `stack` closes them.
    """
    episodes, repeated = config.train.eval_episodes, config.train.eval_interval > 0
    if not episodes and (repeated or eval_env is not None):
        what = "train.eval_interval" if repeated else "eval_env"
        raise ValueError(f"{what} needs train.eval_episodes to be at least 1")
    if eval_env is envs and repeated:
        raise ValueError("eval_env must not be the envs that train: evaluation resets them")
    if isinstance(eval_env, VecEnv):
        arena = eval_env
    elif eval_env is not None:
        arena = stack.enter_context(envs_for(episodes, eval_env, config.policy.make_arguments))
    elif isinstance(envs, OceanBase) or not repeated:
        arena = envs
    elif env is envs:
        raise ValueError("to evaluate while training on made envs, pass others as eval_env")
    else:
        options = {k: v for k, v in arguments.items() if k not in ("batch_size", "first_ready")}
        arena = stack.enter_context(envs_for(episodes, env, options))
    PolicySpaces.of(envs).require_match(arena)
    opponent = "random" if config.train.self_play else None

    def score(policy: Policy) -> float:
        if eval_env is None and isinstance(envs, OceanBase):
            with ocean_envs_for(episodes, envs) as fresh:
                return evaluate(policy, fresh, episodes, opponent=opponent).mean_return
        return evaluate(policy, arena, episodes, opponent=opponent).mean_return

    return score
