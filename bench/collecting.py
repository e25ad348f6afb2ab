"""Times a learner's rollouts with no update between them: the envs' steps, and inference."""

from contextlib import ExitStack
from typing import Any

import puffer
from puffer.config.settings import Config
from puffer.core.vec_env import engine_of
from puffer.training.session import build_trainer
from puffer.vector.measure import Stepper


def collector(stack: ExitStack, env: Any, num_envs: int, rollouts: str, **layout: Any) -> Stepper:
    """What plays one rollout, with the default network and horizon."""
    envs = stack.enter_context(puffer.make(env, num_envs, copy=False, **layout))
    config = Config().updated({"vec": {"rollouts": rollouts}})
    algorithm: Any = build_trainer(engine_of(envs), config)[0].algorithm
    return lambda: algorithm.collect().steps
