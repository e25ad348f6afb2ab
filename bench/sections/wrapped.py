"""Wrapped Python envs, as multiples of a plain loop over one env. The targets are for 2 cores."""

from contextlib import ExitStack
from typing import NamedTuple

import puffer
from bench.effort import Effort
from bench.peers import envpool_envs, gymnasium_envs
from bench.peers.install import present
from bench.peers.remote import in_own_venv
from bench.report.cells import ABSENT, at_least, lead, quartiles, short, table
from bench.report.chart import Chart
from bench.report.page import Block
from puffer.vector.measure import Comparison, compare, stepper, timer

LOOP, TWO_LOOPS, ENVPOOL = "Plain loop", "Two loops", "EnvPool's C++ version"


class Case(NamedTuple):
    env: str
    num_envs: int
    targets: dict[int, float | None]  # by workers, or 0 for Serial
    needs: tuple[str, ...] = ()


CASES = [
    Case("CartPole-v1", 8, {0: 0.95, 2: 1.2, 4: 0.8}),
    Case("CartPole-v1", 64, {0: 0.95, 2: 1.85}),
    Case("Hopper-v5", 8, {0: None, 2: 1.7}, ("mujoco", "imageio")),
    Case("ALE/Breakout-v5", 8, {0: None, 2: 1.7}, ("ale-py",)),
]


def label(workers: int) -> str:
    return f"Puffer, {workers} workers" if workers else "Puffer, Serial"


def contest(case: Case, effort: Effort) -> Comparison[str]:
    env, num_envs = case.env, case.num_envs
    with ExitStack() as stack:
        # First, so that Async's forks hold no other contestant's pipes.
        vectors = gymnasium_envs.vector_timers(stack, env, num_envs, processes=True)
        ours = {}
        for workers in case.targets:
            layout = {"num_workers": workers} if workers else {"backend": "serial"}
            envs = stack.enter_context(puffer.make(env, num_envs, copy=False, **layout))
            ours[label(workers)] = timer(stepper(envs))
        # The loop runs between our first two layouts, whose ratios to it have the tight targets.
        serial, *on_workers = ours.items()
        timers = dict([serial, (LOOP, timer(gymnasium_envs.loop(env))), *on_workers])
        timers |= {TWO_LOOPS: gymnasium_envs.two_loops(stack, env)} | vectors
        if pool := in_own_venv(stack, "envpool"):
            timers[ENVPOOL] = envpool_envs.at_its_best(pool, env, num_envs, effort.seconds(0.3))
        return compare(timers, effort.seconds(2), turn=0.03)


def measure(effort: Effort) -> Block:
    rows, chart = [], Chart("Steps a second, as a multiple of a plain loop")
    for case in CASES:
        title = f"{case.env}, {case.num_envs} envs"
        if not present(*case.needs):
            rows.append([title, "", ABSENT])
            continue
        found = contest(case, effort)
        targets = {label(workers): target for workers, target in case.targets.items()}
        best = found.fastest(targets)
        for way in [TWO_LOOPS, *targets, "Gymnasium Sync", "Gymnasium Async", ENVPOOL]:
            if way not in found.rounds[0]:
                rows.append(["", way, ABSENT])
                continue
            multiple = found.ratio(way, LOOP)
            chart.add(title, way, multiple)
            is_peer = way not in (TWO_LOOPS, *targets)
            verdicts = [
                at_least(multiple.median, targets.get(way)),
                lead(found.ratio(best, way).median) if is_peer else "",
            ]
            first = title if way == TWO_LOOPS else ""
            rows.append([first, way, short(found.rate(way).median), quartiles(multiple), *verdicts])
    head = ["Env", "Stepped by", "Steps/s", "Times the loop", "Target", "Our best over it"]
    return Block(table(head, rows), chart)
