"""The usual ways to step an env without Puffer, as steppers to compare it with."""

import itertools
from typing import Any

from gymnasium.vector import VectorEnv

from puffer.vector.measure import Stepper

_BURST = 8  # steps of a plain loop in one call, so that the call itself does not count


def plain_loop(env: Any) -> Stepper:
    """A loop over one Gymnasium env, with its actions drawn beforehand."""
    env.reset(seed=0)
    env.action_space.seed(0)
    draws = [[env.action_space.sample() for _ in range(_BURST)] for _ in range(127)]
    bursts = itertools.cycle(draws)

    def step() -> int:
        for action in next(bursts):
            _, _, terminated, truncated, _ = env.step(action)
            if terminated or truncated:
                env.reset()
        return _BURST

    return step


def gymnasium_vector(envs: VectorEnv) -> Stepper:
    """A Gymnasium vector env. A step that only resets an env counts, which is in its favour."""
    envs.reset(seed=0)
    envs.action_space.seed(0)
    draws = itertools.cycle([envs.action_space.sample() for _ in range(31)])

    def step() -> int:
        envs.step(next(draws))
        return envs.num_envs

    return step
