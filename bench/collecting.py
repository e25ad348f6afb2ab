"""Times a learner's rollouts with no update between them: the envs' steps, and inference."""

from contextlib import ExitStack
from functools import partial
from typing import Any

import numpy as np
from gymnasium.spaces import Box

import puffer
from bench.effort import Effort
from bench.peers import gymnasium_envs
from bench.peers.remote import two_processes
from puffer.checks.peers import plain_loop
from puffer.config.settings import Config
from puffer.core.vec_env import engine_of
from puffer.training.building import build_trainer
from puffer.vector.creators import locate
from puffer.vector.measure import Comparison, Stepper, compare, rate

TWO_LOOPS = "two loops"
REAL_ENVS = {
    "LunarLander-v3": ("box2d", "pygame-ce"),
    "BipedalWalker-v3": ("box2d", "pygame-ce"),
    "Hopper-v5": ("mujoco", "imageio"),
}


def collector(
    stack: ExitStack, env: Any, num_envs: int, rollouts: str, horizon: int = 128, **layout: Any
) -> Stepper:
    """What plays one rollout, with the default network."""
    envs = stack.enter_context(puffer.make(env, num_envs, copy=False, **layout))
    config = Config().updated({"vec": {"rollouts": rollouts}, "train": {"horizon": horizon}})
    algorithm: Any = build_trainer(engine_of(envs), config)[0].algorithm
    return lambda: algorithm.collect().steps


def loop(env: str) -> Stepper:
    """A plain loop whose actions are spread as an untrained policy's, as a step's cost follows."""
    made = locate(env).creators[0]()
    if not isinstance(space := made.action_space, Box):
        return gymnasium_envs.loop(env)
    rng, deviation = np.random.default_rng(0), np.exp(Config().policy.initial_log_std)

    def draw(_: Any) -> np.ndarray:
        action = rng.normal(0, deviation * space.high).clip(space.low, space.high)
        return action.astype(space.dtype)

    return plain_loop(made, draw)


def beside_two_loops(env: str, effort: Effort, **layout: Any) -> Comparison[str]:
    """16 envs on 2 workers, with "local" rollouts and with "central" ones."""
    with ExitStack() as stack:
        local, central = (
            partial(rate, collector(stack, env, 16, where, num_workers=2, **layout))
            for where in ("local", "central")
        )
        loops = two_processes(stack, f"{__name__}:loop", env)
        timers = {"local": local, TWO_LOOPS: loops, "central": central}
        return compare(timers, effort.seconds(10), turn=0.3)
