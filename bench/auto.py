"""`backend="auto"` against every other layout. The target is 0.8 of the best one's speed.

Usage: python bench/auto.py. Exits with 1 if a target is missed.
"""

import sys
import time
from contextlib import ExitStack
from functools import partial

import gymnasium
import numpy as np

import puffer
from puffer.vector.measure import compare, stepper
from puffer.vector.tune import as_arguments, layouts

TARGET = 0.8


class Costly(gymnasium.Env):
    observation_space = gymnasium.spaces.Box(0, 1, (4,))
    action_space = gymnasium.spaces.Discrete(2)

    def __init__(self, seconds):
        self.seconds, self.observation = seconds, np.zeros(4, np.float32)

    def reset(self, *, seed=None, options=None):
        return self.observation, {}

    def step(self, action):
        # CPU time, so that workers which share a core cannot overlap their steps.
        clock = time.thread_time if self.seconds > 1e-5 else time.perf_counter
        end = clock() + self.seconds
        while clock() < end:
            pass
        return self.observation, 0.0, False, False, {}


def share_of_best(seconds, num_envs):
    creator = partial(Costly, seconds)
    with ExitStack() as stack:
        start = time.perf_counter()
        auto = stack.enter_context(puffer.make(creator, num_envs, copy=False))
        took = time.perf_counter() - start
        steppers = {"auto": stepper(auto)}
        for layout in layouts(creator, num_envs):
            envs = stack.enter_context(puffer.make(creator, num_envs, copy=False, **layout))
            steppers[as_arguments(layout)] = stepper(envs)
        rates = compare(steppers, seconds=0.4)
    share = rates.pop("auto") / max(rates.values())
    print(
        f"{seconds * 1e6:6,.0f} us, {num_envs:3} envs: {share:.2f} of the best, target {TARGET}; "
        f"chose {type(auto).__name__} in {took:.2f} s; best: {max(rates, key=rates.get)}"
    )
    return share


if __name__ == "__main__":
    cases = [(1e-6, 8), (1e-6, 256), (1e-4, 2), (1e-4, 8), (1e-2, 8)]
    sys.exit(min([share_of_best(*case) for case in cases]) < TARGET)
