"""What flattening a nested observation costs, and how near `backend="auto"` comes to the best."""

from contextlib import ExitStack
from functools import partial
from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces

import puffer
from bench.effort import Effort
from bench.report.cells import at_least, quartiles, table, verdict
from bench.report.page import Block
from bench.synthetic import Synthetic
from puffer.checks.peers import plain_loop
from puffer.vector.creators import locate
from puffer.vector.measure import Spread, compare, stepper, timer
from puffer.vector.tune import as_arguments, layouts

AUTO_CASES = [(1, 8), (1, 256), (100, 2), (100, 8), (10_000, 8)]  # (microseconds a step, envs)
NESTED = spaces.Dict(
    body=spaces.Dict(
        position=spaces.Box(-1, 1, (3,)),
        velocity=spaces.Box(-1, 1, (3,)),
        joints=spaces.Box(-1, 1, (12,), np.float64),
        stance=spaces.Discrete(4),
    ),
    senses=spaces.Dict(
        view=spaces.Box(0, 255, (7, 7, 3), np.uint8),
        rays=spaces.Box(0, 1, (16,)),
        touch=spaces.MultiBinary(8),
    ),
    inventory=spaces.MultiDiscrete([5] * 6),
    health=spaces.Box(0, 1, (1,)),
    level=spaces.Discrete(10),
)


class Idle(gymnasium.Env):
    """Does no work, so that all the time beyond a plain loop's is emulation's."""

    observation_space = NESTED
    action_space = spaces.Discrete(2)

    def reset(self, **_: Any) -> tuple[dict, dict]:
        self.observation = NESTED.sample()
        return self.observation, {}

    def step(self, action: Any) -> tuple[dict, float, bool, bool, dict]:
        return self.observation, 0.0, False, False, {}


def flattening(effort: Effort) -> list[str]:
    with puffer.make(Idle, 8, backend="serial", copy=False) as envs:
        timers = {"loop": timer(plain_loop(Idle(), int)), "serial": timer(stepper(envs))}
        found = compare(timers, effort.seconds(1))
    cost = Spread.of(1e6 / rates["serial"] - 1e6 / rates["loop"] for rates in found.rounds)
    what = "Flattening a nested Dict of 10 fields"
    return [what, f"{quartiles(cost)} µs a step", verdict("under 2", cost.median < 2)]


def auto(microseconds: int, num_envs: int, effort: Effort) -> list[str]:
    make = partial(puffer.make, partial(Synthetic, microseconds / 1e6), num_envs, copy=False)
    others = {as_arguments(layout): layout for layout in layouts(locate(Synthetic), num_envs)}
    with ExitStack() as stack:
        timers = {
            name: timer(stepper(stack.enter_context(make(**layout))))
            for name, layout in ({"auto": {}} | others).items()
        }
        found = compare(timers, effort.seconds(0.5))
    share = found.ratio("auto", found.fastest(others))
    what = f'`backend="auto"`, {num_envs} envs at {microseconds:,} µs a step'
    return [what, f"{quartiles(share)} of the best layout", at_least(share.median, 0.8)]


def measure(effort: Effort) -> Block:
    rows = [flattening(effort), *(auto(*case, effort) for case in AUTO_CASES)]
    return Block(table(["Measure", "Result", "Target"], rows))
