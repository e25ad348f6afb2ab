"""Runs `traffic` on fixed cycles, as most real lights are run, and searches for the best one."""

from typing import Any, NamedTuple

import numpy as np

import puffer

SIZE, STEPS = 4, 500  # the env's defaults


class Plans(NamedTuple):
    """Each field has an entry for each plan."""

    cycle: np.ndarray  # steps
    share: np.ndarray  # of the cycle, for up and down
    favour: np.ndarray  # a further share for a busy street where it crosses a quiet one
    delay_x: np.ndarray  # steps from one crossing to the next, which can make a green wave
    delay_y: np.ndarray

    def take(self, indices: Any) -> "Plans":
        return Plans(*(field[indices] for field in self))


def waiting(plans: Plans, episodes: int, seed: int) -> np.ndarray:
    """The mean waiting under each plan. They all meet the same `episodes` seeds."""
    count = len(plans.cycle)
    each = Plans(*(field.repeat(episodes)[:, None] for field in plans))
    y, x = np.divmod(np.arange(SIZE * SIZE), SIZE)
    share = each.share + each.favour * ((x % 3 == 1).astype(int) - (y % 3 == 1))
    green = np.round(share * each.cycle).astype(np.int32)
    phase = ((x * each.delay_x + y * each.delay_y) % each.cycle).astype(np.int32)
    with puffer.make("traffic", count * episodes, copy=False) as envs:
        envs.reset(seed=[seed + episode for episode in range(episodes)] * count)
        for _ in range(STEPS):
            envs.step((phase >= green).ravel().astype(np.int32))
            phase = np.where(phase + 1 < each.cycle, phase + 1, 0)
        return envs.episode_metrics["waiting"].reshape(count, episodes).mean(1)


def best_fixed_cycle(tries: int, seed: int = 0) -> float:
    """The waiting, on fresh episodes, under the best of `tries` random plans."""
    rng = np.random.default_rng(seed)
    cycle = rng.integers(10, 60, tries)
    shares = rng.uniform(0.42, 0.58, tries), rng.uniform(0, 0.2, tries)
    plans = Plans(cycle, *shares, rng.integers(cycle), rng.integers(cycle))
    for kept, episodes in (tries // 20, 1), (1, 20):
        plans = plans.take(np.argsort(waiting(plans, episodes, seed))[:kept])
    return float(waiting(plans, 100, seed + 1000)[0])
