"""Where trials run: a runner for each of this machine's cores, or for each of a cluster's."""

import contextlib
import os
import sys
from collections.abc import Callable, Iterator, Mapping
from concurrent import futures
from concurrent.futures import Future
from typing import Any

from puffer.training.sweep.trial import Job, Outcome, Report, Runner
from puffer.vector.ray import cluster

PLACING = 60.0  # seconds for a cluster to find room for a runner

# Hands a message to one runner. The future gives its answer, and never raises.
Slot = Callable[[Job | bool], "Future[Report | Outcome]"]


def _slot(threads: futures.Executor, runner: "Runner | _RayRunner") -> Slot:
    return lambda message: threads.submit(runner.exchange, message)


def _path() -> list[str]:
    return [os.path.abspath(entry) for entry in sys.path if isinstance(entry, str)]


@contextlib.contextmanager
def local(count: int) -> Iterator[list[Slot]]:
    with futures.ThreadPoolExecutor(count) as threads, contextlib.ExitStack() as stack:
        runners = []
        for _ in range(count):
            runners.append(Runner(_path()))
            stack.callback(runners[-1].kill)
        yield [_slot(threads, runner) for runner in runners]


@contextlib.contextmanager
def on_ray(
    address: str, needs: Mapping[str, float], count: int | None, most: int
) -> Iterator[list[Slot]]:
    """`count` runners, or else as many as there is room for now, up to `most`."""
    with cluster.connected(address), contextlib.ExitStack() as stack:
        import ray

        cluster.room_for(needs, count or 1)
        free = ray.available_resources()
        room = min(cluster.room_for(needs), *(int(free.get(k, 0) / v) for k, v in needs.items()))
        count = min(count or max(room, 1), most)
        actor = ray.remote(scheduling_strategy="SPREAD", **cluster.actor_options(needs))(Runner)
        threads = stack.enter_context(futures.ThreadPoolExecutor(count))
        runners = [_RayRunner(actor, cluster.described(needs)) for _ in range(count)]
        for runner in runners:
            stack.callback(runner.close)
        yield [_slot(threads, runner) for runner in runners]


class _RayRunner:
    """A runner in an actor. If its node is lost, that trial fails and the next gets a new one."""

    def __init__(self, actor_class: Any, needs: str) -> None:
        self._actor_class, self._needs = actor_class, needs
        self._actor = actor_class.remote(_path())

    def exchange(self, message: Job | bool) -> Report | Outcome:
        import ray

        try:
            self._actor = actor = self._actor or self._actor_class.remote(_path())
            if isinstance(message, Job):
                ray.get(actor.__ray_ready__.remote(), timeout=PLACING)
            return ray.get(actor.exchange.remote(message))
        except ray.exceptions.GetTimeoutError:
            error = f"no node had {self._needs} free within {PLACING:g} s"
        except ray.exceptions.RayError as lost:
            error = f"the trial lost its Ray actor ({' '.join(str(lost).split())})"
        self.close()
        return Outcome(error=error)

    def close(self) -> None:
        import ray

        actor, self._actor = self._actor, None
        if actor is not None:
            ray.kill(actor)
