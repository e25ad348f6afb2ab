"""Where trials run: a runner for each of this machine's cores, or for each of a cluster's."""

import contextlib
import os
import sys
import time
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, Self

from puffer.sweep.trial import Job, run_job
from puffer.util.jobs import JobPool, ProcessRunner, RunnerLost
from puffer.util.spawn import extend_import_path, import_path, require_room
from puffer.vector.ray import cluster

PLACING = 60.0  # seconds for a cluster to find room for a runner


def local(count: int) -> JobPool[ProcessRunner]:
    require_room(count, "jobs")
    return JobPool(_process_runner, count)


@contextlib.contextmanager
def on_ray(
    address: str, needs: Mapping[str, float], count: int | None, most: int
) -> Iterator[JobPool["_RayRunner"]]:
    """`count` runners, or else as many as there is room for now, up to `most`."""
    with cluster.connected(address):
        import ray

        cluster.room_for(needs, count or 1)
        free = ray.available_resources()
        room = min(cluster.room_for(needs), *(int(free.get(k, 0) / v) for k, v in needs.items()))
        count = min(count or max(room, 1), most)
        actor = ray.remote(scheduling_strategy="SPREAD", **cluster.actor_options(needs))(_TrialHost)
        with JobPool(lambda: _RayRunner(actor, cluster.described(needs)), count) as pool:
            yield pool


def _process_runner() -> ProcessRunner:
    env = {"OPENBLAS_NUM_THREADS": "1"} | os.environ  # trials fill the cores already
    return ProcessRunner(run_job, env=env, stdout=2)


class _TrialHost:
    """The Ray actor: it passes messages to and from a runner on its node."""

    def __init__(self, path: list[str], argv: list[str]) -> None:
        extend_import_path(path)
        sys.argv[:] = argv  # for the runner to pass on
        self._runner = _process_runner()

    def exchange(self, message: Job | bool) -> Any:
        self._runner.send(message)
        return self._runner.receive()


class _RayRunner:
    """A runner in an actor. If its node is lost, that trial fails and the next gets a new one."""

    def __init__(self, actor_class: Any, needs: str) -> None:
        self._actor_class, self._needs = actor_class, needs
        self._actor: Any = None
        self._placing: Any = None  # a call that ends once the actor has a node
        self._deadline = 0.0  # for that
        self.call: Any = None  # the latest call of the actor
        self._start()

    def send(self, message: Job | bool) -> None:
        if self._actor is None:
            self._start()
        self._deadline = time.monotonic() + PLACING
        self.call = self._actor.exchange.remote(message)

    def receive(self) -> Any:
        import ray

        if self.found_no_room():
            reason = f"found no node with {self._needs} free in {PLACING:g} s"
        else:
            try:
                return ray.get(self.call)
            except ray.exceptions.RayError as error:
                reason = f"lost its Ray actor ({' '.join(str(error).split())})"
        self.kill()
        return RunnerLost(reason)

    def kill(self) -> None:
        import ray

        actor, self._actor = self._actor, None
        if actor is not None:
            ray.kill(actor)

    @classmethod
    def wait(cls, runners: Sequence[Self], seconds: float) -> list[Self]:
        import ray

        done, _ = ray.wait([runner.call for runner in runners], timeout=seconds)
        return [runner for runner in runners if runner.call in done or runner.found_no_room()]

    def found_no_room(self) -> bool:
        import ray

        if self._placing is not None and ray.wait([self._placing], timeout=0)[0]:
            self._placing = None
        return self._placing is not None and time.monotonic() > self._deadline

    def _start(self) -> None:
        self._actor = self._actor_class.remote(import_path(), sys.argv)
        self._placing = self._actor.__ray_ready__.remote()
