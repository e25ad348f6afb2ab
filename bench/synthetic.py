"""An env whose step has a chosen cost and size."""

import time
from typing import Any

import gymnasium
import numpy as np


class Synthetic(gymnasium.Env):
    """Uses `seconds` of CPU a step, and observes `size` bytes."""

    action_space = gymnasium.spaces.Discrete(2)

    def __init__(self, seconds: float, size: int = 16) -> None:
        self.seconds, self.observation = seconds, np.zeros(size, np.uint8)
        self.observation_space = gymnasium.spaces.Box(0, 255, (size,), np.uint8)

    def reset(self, **_: Any) -> tuple[np.ndarray, dict]:
        return self.observation, {}

    def step(self, action: Any) -> tuple[np.ndarray, float, bool, bool, dict]:
        # CPU time, so that workers on one core cannot overlap, unless reading it takes too long.
        clock = time.thread_time if self.seconds > 1e-5 else time.perf_counter
        end = clock() + self.seconds
        while clock() < end:
            pass
        return self.observation, 0.0, False, False, {}


class Uneven(Synthetic):
    """One step in 100, at random, takes 100 times as long as the others."""

    def __init__(self, seconds: float = 50e-6) -> None:
        super().__init__(seconds)
        self.usual = seconds

    def reset(self, *, seed: int | None = None, **_: Any) -> tuple[np.ndarray, dict]:
        gymnasium.Env.reset(self, seed=seed)
        return self.observation, {}

    def step(self, action: Any) -> tuple[np.ndarray, float, bool, bool, dict]:
        self.seconds = self.usual * (100 if self.np_random.random() < 0.01 else 1)
        return super().step(action)


class LikeHopper(gymnasium.Env):
    """Has Hopper's spaces and step time, but sleeps, so that two cores can hold many actors."""

    observation_space = gymnasium.spaces.Box(-np.inf, np.inf, (11,), np.float64)
    action_space = gymnasium.spaces.Box(-1, 1, (3,))
    SECONDS, STEPS_A_SLEEP, EPISODE = 150e-6, 64, 300

    def reset(self, *, seed: int | None = None, **_: Any) -> tuple[np.ndarray, dict]:
        super().reset(seed=seed)
        self.observation = self.np_random.normal(size=11)
        self.steps = int(self.np_random.integers(self.STEPS_A_SLEEP))  # so that sleeps spread out
        return self.observation, {}

    def step(self, action: Any) -> tuple[np.ndarray, float, bool, bool, dict]:
        self.steps += 1
        if not self.steps % self.STEPS_A_SLEEP:
            time.sleep(self.SECONDS * self.STEPS_A_SLEEP)
        return self.observation, 1.0, self.steps == self.EPISODE, False, {}
