"""rl-tools' SAC on Gymnasium's Pendulum, with MKL. Its defaults are the work that we compare on."""

import time
from functools import cache
from typing import Any

import gymnasium
import numpy as np
import rltools


def pendulum() -> gymnasium.Env:
    """Its actions lie between -1 and 1."""
    return gymnasium.wrappers.RescaleAction(
        gymnasium.make("Pendulum-v1"), np.float32(-1), np.float32(1)
    )


class Still(gymnasium.Env):
    """Pendulum's shapes at almost no cost, which leaves the time of the learner alone."""

    observation_space = gymnasium.spaces.Box(-1, 1, (3,))
    action_space = gymnasium.spaces.Box(-1, 1, (1,))
    spec = gymnasium.spec("Pendulum-v1")
    _OBSERVATIONS = tuple(np.random.default_rng(0).uniform(-1, 1, (997, 3)).astype(np.float32))
    _steps = 0

    def reset(self, *, seed: int | None = None, options: Any = None) -> Any:
        return self._OBSERVATIONS[0], {}

    def step(self, action: Any) -> Any:
        self._steps += 1
        return self._OBSERVATIONS[self._steps % 997], -1.0, False, False, {}


@cache
def _learner(steps: int) -> Any:
    return rltools.SAC(pendulum, STEP_LIMIT=steps, enable_evaluation=False)


def _train(creator: Any, steps: int, seed: int) -> tuple[float, Any]:
    learner = _learner(steps)
    learner.set_environment_factory(creator)
    began, state = time.perf_counter(), learner.State(seed)
    while not state.step():
        pass
    return time.perf_counter() - began, state


def learn(steps: int, seed: int, episodes: int) -> tuple[float, float]:
    """The seconds to train, and the mean return of deterministic episodes."""
    seconds, state = _train(pendulum, steps, seed)
    env, total = pendulum(), 0.0
    for episode in range(episodes):
        observation, is_over = env.reset(seed=seed * episodes + episode)[0], False
        while not is_over:
            observation, reward, _, is_over, _ = env.step(state.action(observation))
            total += float(reward)
    return seconds, total / episodes


def seconds_without_an_env(steps: int, seed: int) -> float:
    return _train(Still, steps, seed)[0]
