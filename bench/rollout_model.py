"""Measures what a local rollout costs the driver on Ray, and works out what a cluster would give.

The formula is in docs/scaling.md. It must be called where Ray is connected.
"""

import os
import statistics
import time
from collections.abc import Iterator
from contextlib import ExitStack
from typing import NamedTuple
from unittest import mock

from bench.collecting import collector
from bench.effort import Effort
from bench.report.cells import number, verdict
from bench.synthetic import LikeHopper
from puffer.core.rollout_workers import Order, Played
from puffer.vector.multiprocessing import WorkerEngine
from puffer.vector.ray.transport import HEARTBEAT

LINK = 1e9  # bytes a second to the driver, in the clusters that are estimated
FEW, MANY = 2, 12


class Rollout(NamedTuple):
    """In seconds, but for the last."""

    wall: float
    playing: float  # of the driver's CPU, until it has every tape
    replaying: float  # and after that
    tape_bytes: float


class Costs(NamedTuple):
    """The driver's, in seconds of CPU: d, e and s."""

    each_actor: float
    receiving: float  # a step
    replaying: float  # a step
    step_bytes: float

    def seconds(self, actors: int, envs: int, horizon: int) -> float:
        """Of one rollout of envs like Hopper."""
        steps, playing = actors * envs * horizon, envs * horizon * LikeHopper.SECONDS
        arriving = steps * max(self.receiving, self.step_bytes / LINK)
        tail = arriving * min(1, HEARTBEAT / playing)
        return max(playing + tail, arriving) + actors * self.each_actor + steps * self.replaying


def measured(actors: int, envs: int, horizon: int, rollouts: int) -> Rollout:
    real, marks, found = WorkerEngine.play, [], []

    def play(engine: WorkerEngine, order: Order) -> list[Played]:
        parts = real(engine, order)
        marks.append((time.thread_time(), sum(len(one) for part in parts for one in part.tapes)))
        return parts

    with ExitStack() as stack:
        layout = {"backend": "ray", "num_workers": actors}
        collect = collector(stack, LikeHopper, actors * envs, "local", horizon, **layout)
        collect()
        stack.enter_context(mock.patch.object(WorkerEngine, "play", play))
        for _ in range(rollouts):
            began, cpu = time.perf_counter(), time.thread_time()
            collect()
            played, size = marks[-1]
            wall = time.perf_counter() - began
            found.append((wall, played - cpu, time.thread_time() - played, size))
    return Rollout(*map(statistics.median, zip(*found, strict=True)))


def rows(effort: Effort) -> Iterator[list[str]]:
    many, envs, horizon = effort.pick((MANY, 256, 128), (3, 8, 8))
    few, large = (measured(actors, envs, horizon, effort.pick(5, 1)) for actors in (FEW, many))
    each_actor = measured(many, 1, 1, effort.pick(300, 3)).playing / many
    with mock.patch.dict(os.environ, RAY_USE_TLS="1"):  # Ray has read it already
        by_calls = measured(many, envs, horizon, effort.pick(3, 1))
    steps = envs * horizon
    # Waking from sleep costs the same for any number of actors, so only the growth counts.
    receiving = ((large.playing - few.playing) / (many - FEW) - each_actor) / steps
    replaying = large.replaying / many / steps
    costs = Costs(each_actor, max(receiving, 0), replaying, large.tape_bytes / many / steps)
    ours, calls = (1e3 * (one.playing + one.replaying) / many for one in (large, by_calls))
    yield [
        f"The driver's CPU for each rollout and actor: {many} actors, {envs} envs each like Hopper",
        f"{number(ours)} ms; {number(calls)} ms by Ray's calls and object store",
    ]
    yield [
        "[The model](scaling.md#a-model-of-throughput) of local rollouts",
        f"`d` = {number(each_actor * 1e6)} µs, `e` = {number(receiving * 1e9)} ns, "
        f"`s` = {number(replaying * 1e9)} ns, `b` = {costs.step_bytes:.0f} B; that rollout takes "
        f"{number(large.wall / costs.seconds(many, envs, horizon))} times what it says",
    ]
    for nodes in (10, 30, 100):
        share = 256 * 128 * LikeHopper.SECONDS / costs.seconds(nodes * 16, 256, 128)
        yield [
            f"An estimate from that: {nodes} nodes of 16 such actors, {LINK / 1e9:g} GB/s",
            f"{share:.0%} of their rate",
            verdict("80%", share >= 0.8) if nodes == 100 else "",
        ]
