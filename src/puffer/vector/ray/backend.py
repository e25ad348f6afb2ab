"""The backend that steps envs on the nodes of a Ray cluster."""

import atexit
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

from puffer.emulation.group import Creator
from puffer.errors import checked_int
from puffer.vector.crew import Crew, Part, Worker
from puffer.vector.multiprocessing import Multiprocessing
from puffer.vector.ray import cluster
from puffer.vector.restart import RestartingCrew

HEARTBEAT = 0.25  # the most seconds between an actor's reports on a busy worker


class Ray(Multiprocessing):
    """Steps Python envs through Ray actors, many envs to each. Pass it to `make` as `backend`.

    `num_workers` is how many actors it has: by default as many as the cluster has room for.
    """

    def __init__(
        self,
        name: str,
        creators: Sequence[Creator],
        *,
        address: str | None = None,
        resources: Mapping[str, float] | None = None,
        num_workers: int | None = None,
        **settings: Any,
    ) -> None:
        needs = cluster.checked_resources(resources)
        wanted = None if num_workers is None else checked_int("num_workers", num_workers)
        with cluster.connected(address):
            # Without `resources` an actor reserves nothing, so that any number fit on one CPU.
            held = 1 if resources is None else min(wanted or 1, len(creators))
            room = cluster.room_for(needs, held)
            self._placement = cluster.Placement(needs, reserves=resources is not None)
            super().__init__(name, creators, num_workers=wanted or room, **settings)

    def _crew_class(self, restarts: bool) -> Any:
        return partial(_RestartingRayCrew if restarts else _RayCrew, placement=self._placement)


class _RayCrew(Crew):
    """The batch is the driver's own: each line copies its rows to and from an actor."""

    def __init__(self, *arguments: Any, placement: cluster.Placement) -> None:
        self._placement = placement
        super().__init__(*arguments)

    def reset(self, part: Part, seeds: Any, options: Any, mask: np.ndarray | None) -> None:
        line: Any = part.line
        super().reset(part, seeds, options, mask)
        line.moved = None if mask is None else mask.copy()

    def close(self) -> None:
        atexit.unregister(self.close)
        super().close()

    def _start(self, seeds: np.ndarray) -> None:
        from puffer.vector.ray.remote import RemoteBell

        self._owner.enter_context(cluster.connected(None))
        atexit.register(self.close)  # later than Ray's own handler, so it runs earlier
        self._bell, self._cores = RemoteBell(), []  # type: ignore[assignment]
        super()._start(seeds)

    def _spawn(self, worker: Worker) -> Any:
        from puffer.vector.ray.remote import RemoteProcess

        heartbeat = min(HEARTBEAT, (self._timeout or np.inf) / 4)
        parts = [part.envs for part in worker.parts]
        return RemoteProcess(worker.index, parts, heartbeat, self._placement)

    def _attach(self, workers: list[Worker]) -> None:
        for worker in workers:
            process: Any = worker.process
            process.attach(self.batch)
        super()._attach(workers)


class _RestartingRayCrew(RestartingCrew, _RayCrew):
    def method(self, method: str, indices: list[int], args: tuple, kwargs: dict) -> list[Any]:
        for worker in self.workers:  # a worker that died while idle shows only when it is called
            process: Any = worker.process
            process.probe()
        return super().method(method, indices, args, kwargs)
