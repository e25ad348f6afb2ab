"""The backend that steps envs on the nodes of a Ray cluster."""

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from puffer.core.recipe import EnvRecipe, VecOptions
from puffer.emulation.group import Creator
from puffer.errors import InvalidValue, checked_int
from puffer.util.machine import MAX_THREADS
from puffer.vector.multiprocessing import Multiprocessing, WorkerEngine
from puffer.vector.ray import cluster
from puffer.vector.ray.openers import CompiledOpener

if TYPE_CHECKING:
    from puffer.vector.workers.engine_group import Opener
    from puffer.vector.workers.transport import TransportFactory

# A cluster may have this many actors, or this many for each of its CPUs if that is more.
MAX_ACTORS, MAX_ACTORS_PER_CPU = 256, 16


class Ray(Multiprocessing):
    """Steps envs through Ray actors, many envs to each. Pass it to `make` as `backend`.

    `num_workers` is how many actors it has: by default as many as the cluster has room for.
    """


class RayEngine(WorkerEngine):
    def __init__(self, recipe: EnvRecipe, creators: Sequence[Creator], vec: VecOptions) -> None:
        needs, reserves = cluster.checked_resources(vec.resources), vec.resources is not None
        wanted = None if vec.num_workers is None else checked_int("num_workers", vec.num_workers)
        threads = max(1, int(needs.get("CPU", 1))) if vec.threads is None else vec.threads
        self.threads = checked_int("threads", threads, 1, MAX_THREADS)
        with cluster.connected(vec.address):
            # Without `resources` an actor reserves nothing, so that any number fit on one CPU.
            room = cluster.room_for(needs, min(wanted or 1, len(creators)) if reserves else 1)
            if not reserves:  # by default, the actors leave room for each other's threads
                room = max(1, room // self.threads)
            self._placement = cluster.Placement(needs, reserves=reserves)
            super().__init__(recipe, creators, replace(vec, num_workers=wanted or room))
        self._transports.before_exit(self.pool.close)

    def _opener(self, recipe: EnvRecipe, vec: VecOptions) -> "Opener | None":
        return CompiledOpener.of(recipe, vec, self.threads) if vec.compile else None

    def _require_room(self) -> None:
        if self.num_workers > MAX_ACTORS and not self._placement.reserves:
            most = max(MAX_ACTORS, MAX_ACTORS_PER_CPU * cluster.room_for({"CPU": 1.0}))
            if self.num_workers > most:
                raise InvalidValue(
                    f"{self.num_workers:,} workers are too many for the Ray cluster, which can run "
                    f"at most {most:,}: each is two processes, and one for each CPU is usually best"
                )

    def _open_transports(self, in_lockstep: bool, timeout: float | None) -> "TransportFactory":
        from puffer.vector.ray.transport import RayTransports

        self._transports = RayTransports(self._placement, timeout)
        return self._transports
