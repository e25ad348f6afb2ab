"""Rollouts in the workers, an update that overlaps them, and `auto` under load. For 2 cores."""

import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack

import puffer
from bench.collecting import REAL_ENVS, TWO_LOOPS, beside_two_loops
from bench.effort import Effort
from bench.peers.install import present
from bench.report.cells import ABSENT, at_least, number, quartiles, table
from bench.report.page import Block
from bench.training import training_timer, untuned
from puffer.vector.measure import compare, stepper, timer

UNEVEN = "bench.synthetic:Uneven"
LOADS = [(1, True), (2, True), (2, False)]  # busy processes, and whether they start before `make`


def keep_busy(stack: ExitStack, processes: int) -> None:
    for _ in range(processes):
        process = stack.enter_context(subprocess.Popen([sys.executable, "-c", "while True: pass"]))
        stack.callback(process.kill)
    time.sleep(0.2)


def collecting(effort: Effort) -> Iterator[list[str]]:
    for env, needs in (REAL_ENVS | {UNEVEN: ()}).items():
        name = "envs with one step in 100 that is 100 times slower" if env == UNEVEN else env
        if not present(*needs):
            yield [f"Collecting on 16 {name}", ABSENT]
            continue
        found = beside_two_loops(env, effort)
        local, central = (found.ratio(where, TWO_LOOPS) for where in ("local", "central"))
        yield [
            f"Collecting on 16 {name}",
            f"{quartiles(local)} of two loops; {number(central.median)} with central rollouts",
            at_least(local.median, 0.8 if env == UNEVEN else 0.9),
        ]


def overlap(effort: Effort) -> list[str]:
    """It needs a core that would be idle, so the envs have one and the learner the other."""
    work = untuned({"hidden_size": 128}, threads=1, horizon=effort.pick(128, 8))
    with puffer.make("Acrobot-v1", 16, num_workers=1, copy=False) as envs:
        timers = {on: training_timer(envs, **work | {"overlap": on}) for on in (True, False)}
        gain = compare(timers, effort.seconds(4), turn=0.5).ratio(True, False)
    what = "`train.overlap` on 16 Acrobot-v1: one worker, one learner thread, 128 x 128"
    return [what, f"{quartiles(gain)} times the steps/s without it"]


def under_load(num_envs: int, processes: int, is_early: bool, effort: Effort) -> list[str]:
    with ExitStack() as stack:
        keep_busy(stack, processes if is_early else 0)
        made = {
            backend: stack.enter_context(
                puffer.make("CartPole-v1", num_envs, backend=backend, copy=False)
            )
            for backend in ("auto", "serial")
        }
        keep_busy(stack, 0 if is_early else processes)
        timers = {backend: timer(stepper(envs)) for backend, envs in made.items()}
        share = compare(timers, effort.seconds(3), turn=0.25).ratio("auto", "serial")
    load = f"{processes} busy {'from the start' if is_early else 'after `make`'}"
    return [
        f'`backend="auto"`, {num_envs} CartPole-v1, other processes: {load}',
        f"{quartiles(share)} of Serial, on {type(made['auto']).__name__}",
        at_least(share.median, 0.8),
    ]


def measure(effort: Effort) -> Block:
    rows = [*collecting(effort), overlap(effort)]
    rows += [under_load(num_envs, *load, effort) for num_envs in (8, 256) for load in LOADS]
    return Block(table(["Measure", "Result", "Target"], rows))
