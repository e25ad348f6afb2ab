"""The usual ways to step an env without Puffer, as steppers to compare it with."""

import itertools
from collections.abc import Callable
from typing import Any

from gymnasium.vector import VectorEnv

from puffer.vector.measure import Stepper, untimed

_BURST = 8  # steps of a plain loop in one call, so that the call itself does not count


def plain_loop(env: Any, convert: Callable[[Any], Any] = lambda action: action) -> Stepper:
    """A loop over one Gymnasium env, with its actions drawn and converted beforehand."""
    env.reset(seed=0)
    env.action_space.seed(0)
    draws = [[convert(env.action_space.sample()) for _ in range(_BURST)] for _ in range(127)]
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


def parallel_loop(env: Any) -> Stepper:
    """A loop over one PettingZoo parallel env. It cycles through a few actions for each agent."""
    env.reset(seed=0)
    draws: dict[Any, Any] = {}

    def step() -> int:
        for agent in env.agents:
            if agent not in draws:
                draws[agent] = itertools.cycle(
                    [env.action_space(agent).sample() for _ in range(31)]
                )
        actions = {agent: next(draws[agent]) for agent in env.agents}
        env.step(actions)
        if not env.agents:
            env.reset()
            for gone in draws.keys() - set(getattr(env, "possible_agents", ())):
                del draws[gone]
        return len(actions)

    return step


def turn_based_loop(env: Any) -> Stepper:
    """A loop over one PettingZoo AEC env. Its moves must be legal, so they are drawn as it goes."""
    env.reset(seed=0)

    def step() -> int:
        if not env.agents:
            env.reset()
        observation, _, terminated, truncated, info = env.last()
        if terminated or truncated:
            env.step(None)
            return 0
        with untimed:
            holder = observation if isinstance(observation, dict) else {}
            mask = holder.get("action_mask", info.get("action_mask"))
            action = env.action_space(env.agent_selection).sample(mask)
        env.step(action)
        return 1

    return step


LOOPS = {"gymnasium": plain_loop, "parallel": parallel_loop, "aec": turn_based_loop}
