"""That memory stays flat, in long runs of wrapped envs and of training. Linux only."""

import os
from collections.abc import Iterator
from typing import Any

import gymnasium

import puffer
from bench.effort import Effort
from bench.hardware import resident_bytes
from bench.report.cells import short, table, verdict
from bench.report.page import Block
from puffer.vector.measure import stepper


def with_infos() -> gymnasium.Env:
    return gymnasium.wrappers.RecordEpisodeStatistics(gymnasium.make("CartPole-v1"))


def stepping(backend: str, effort: Effort) -> list[str]:
    total = effort.pick(1_000_000, 1000)
    with puffer.make(with_infos, 8, backend=backend) as envs:
        workers = [] if backend == "serial" else envs._crew.workers
        pids = [os.getpid(), *(worker.process.pid for worker in workers)]
        step, sizes = stepper(envs), []
        for steps in (total // 20, total):  # the first warms up
            for _ in range(steps // envs.num_envs):
                step()
            sizes.append([resident_bytes(pid) for pid in pids])
    grown = max(after - before for before, after in zip(*sizes, strict=True))
    what = f'{short(total)} steps with infos, `backend="{backend}"`'
    result = f"no process grows by more than {grown / 1e3:.0f} kB"
    return [what, result, verdict("under 1 MB", grown < 1e6)]


def training(effort: Effort) -> Iterator[list[str]]:
    total, resident = effort.pick(10**9, 10**5), {}

    def note(progress: Any) -> None:
        for mark in (total // 10, total):
            if progress.steps >= mark and mark not in resident:
                resident[mark] = resident_bytes() / 1e6

    settings = {"total_timesteps": total, "stop_at_return": None, "dashboard": True}
    run = puffer.train("cartpole", callbacks=note, **settings)
    early, late = resident.values()
    what = f"Training `cartpole`, from {short(total / 10)} to {short(total)} steps"
    yield [what, f"{early:.1f} to {late:.1f} MB", verdict("under 2 MB more", late - early < 2)]
    size = (run.folder / "metrics.csv").stat().st_size / 1e6
    yield ["That run's log", f"{size:.2f} MB", verdict("under 1 MB", size < 1)]


def measure(effort: Effort) -> Block:
    rows = [stepping("serial", effort), stepping("multiprocessing", effort), *training(effort)]
    return Block(table(["Measure", "Result", "Target"], rows))
