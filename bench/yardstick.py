"""Y, the yardstick: the steps per second of Gymnasium's NumPy CartPole with 1024 envs.

A machine's speed drifts, so scripts time their subject beside Y, in turns, and report the ratio.
"""

import statistics
import time
from collections.abc import Callable, Sequence
from typing import Any

import gymnasium
import numpy as np

# Takes a duration in seconds, works for about that long, and returns its steps per second.
Timer = Callable[[float], float]


def step_timer(step: Callable[[Any], Any], actions: Sequence[Any], rows: int) -> Timer:
    """A timer that calls `step` with each of `actions` in turn, as `rows` steps a call."""

    def timer(seconds: float) -> float:
        calls, began = 0, time.perf_counter()
        while (elapsed := time.perf_counter() - began) < seconds:
            for action in actions:
                step(action)
            calls += len(actions)
        return calls * rows / elapsed

    return timer


def yardstick() -> Timer:
    envs = gymnasium.make_vec("CartPole-v1", 1024, vectorization_mode="vector_entry_point")
    envs.reset(seed=0)
    return step_timer(envs.step, list(np.random.default_rng(0).integers(2, size=(64, 1024))), 1024)


def measure_y(seconds: float = 0.5) -> float:
    """Y as of now, in steps per second."""
    return interleaved({"Y": yardstick()}, seconds / 5)["Y"]


def interleaved(
    timers: dict[str, Timer], seconds: float = 0.1, rounds: int = 5
) -> dict[str, float]:
    """Each timer's median rate, over rounds in which all take a turn. One more round warms up."""
    rates = [[timer(seconds) for timer in timers.values()] for _ in range(rounds + 1)][1:]
    return dict(zip(timers, map(statistics.median, zip(*rates, strict=True)), strict=True))
