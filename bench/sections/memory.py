"""That memory stays flat, in long runs of wrapped envs and of training. Linux only."""

import os
from collections.abc import Iterator
from typing import Any

import gymnasium

import puffer
from bench.effort import Effort
from bench.hardware import resident_bytes
from bench.peers.remote import Remote
from bench.report.cells import short, table, verdict
from bench.report.page import Block
from puffer.core.vec_env import engine_of
from puffer.vector.measure import stepper


def with_infos() -> gymnasium.Env:
    return gymnasium.wrappers.RecordEpisodeStatistics(gymnasium.make("CartPole-v1"))


class WithHistory(gymnasium.Wrapper):
    def reset(self, **options: Any) -> Any:
        self.history: list[dict[str, Any]] = []
        return self.env.reset(**options)

    def step(self, action: Any) -> Any:
        result = self.env.step(action)
        self.history.append({"observation": result[0], "action": action})
        return result


def with_history() -> gymnasium.Env:
    return WithHistory(gymnasium.make("CartPole-v1"))


def compiled_sizes(num_envs: int, marks: list[int]) -> list[int]:
    """The bytes that compiled envs add to a new process, after each number of steps more."""
    puffer.make(with_history, compile=True).close()
    before, sizes = resident_bytes(), []
    with puffer.make(with_history, num_envs, compile=True, copy=False) as envs:
        step = stepper(envs)
        for steps in marks:
            for _ in range(steps // num_envs):
                step()
            sizes.append(resident_bytes() - before)
    return sizes


def compiled(effort: Effort) -> Iterator[list[str]]:
    total, few = effort.pick((10**8, 1024), (10**4, 16))
    with Remote() as first, Remote() as second:
        early, late = first.call(f"{__name__}:compiled_sizes", few, [total // 10, total])
        (wide,) = second.call(f"{__name__}:compiled_sizes", 10 * few, [total])
    what = f"{few:,} compiled envs that keep each episode's history, over {short(total)} steps"
    result = f"{early / 1e6:.1f} to {late / 1e6:.1f} MB"
    yield [what, result, verdict("under 2 MB more", late - early < 2e6)]
    result = f"{wide / 1e6:.1f} MB"
    yield [f"{10 * few:,} of them", result, verdict("under 11 times that", wide < 11 * late)]


def stepping(backend: str, effort: Effort) -> list[str]:
    total = effort.pick(1_000_000, 1000)
    with puffer.make(with_infos, 8, backend=backend) as envs:
        workers = [] if backend == "serial" else engine_of(envs).pool.workers
        pids = [os.getpid(), *(worker.transport.child.pid for worker in workers)]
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
    rows += compiled(effort)
    return Block(table(["Measure", "Result", "Target"], rows))
