"""Finds the envs for a run's evaluations."""

import contextlib
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from puffer.config.settings import Config
from puffer.core.engine import Engine
from puffer.core.recipe import VecOptions
from puffer.core.vec_env import VecEnv, engine_of
from puffer.core.wrapper import Wrapper
from puffer.errors import InvalidValue
from puffer.policy.policy import Policy
from puffer.policy.spaces import PolicySpaces, require_fit
from puffer.training.evaluation import SEED, evaluate_on, open_for
from puffer.training.scores import Evaluation
from puffer.training.scoring import Watch
from puffer.vector.creators import locate
from puffer.vector.factory import sort_arguments


def scorer(
    stack: contextlib.ExitStack,
    config: Config,
    engine: Engine,
    vec: VecOptions | None,
    eval_env: Any,
    watch: Watch | None,
) -> Callable[[Policy], Evaluation]:
    """Evaluates a policy that trains on `engine`. `vec` is None if the caller made those envs.

    Only a lone closing evaluation may use those envs themselves. An Ocean env is copied for each
    evaluation. Any others are made now, so that a mistake costs no training; `stack` closes them.
    """
    episodes, repeated = config.train.eval_episodes, config.train.eval_interval > 0
    if not episodes and (repeated or eval_env is not None):
        what = "train.eval_interval" if repeated else "eval_env"
        raise InvalidValue(f"{what} needs train.eval_episodes to be at least 1")
    is_copied = eval_env is None and engine.recipe.source.is_ocean
    is_copied &= not isinstance(engine, Wrapper)  # a copy would lack the user's wrapper
    if isinstance(eval_env, VecEnv):
        other = engine_of(eval_env)
        if other is engine and repeated:
            raise InvalidValue("eval_env must not be the envs that train: evaluation resets them")
    elif eval_env is not None:
        arguments = {"copy": False, "seed": SEED, **config.policy.make_arguments}
        arguments["compile"] = "auto" if config.vec.compile != "false" else False
        other = open_for(stack, episodes, *sort_arguments(locate(eval_env), arguments))
    elif is_copied or not repeated:
        other = engine
    elif vec is None:
        raise InvalidValue("to evaluate while training on a vector env, pass another as eval_env")
    else:
        in_step = replace(vec, batch_size=None, first_ready=False, seed=SEED, rollouts="central")
        other = open_for(stack, episodes, engine.recipe, in_step)
    if other is not engine:
        require_fit(PolicySpaces.of(engine.batch.spec), other)
    opponent = "random" if config.train.self_play else None

    def score(policy: Policy) -> Evaluation:
        with contextlib.ExitStack() as own:
            envs = open_for(own, episodes, engine.recipe, VecOptions()) if is_copied else other
            return evaluate_on(envs, policy, opponent, episodes, True, SEED, watch=watch)

    return score
