"""The backend that steps envs in worker processes, straight into shared memory."""

import math
import numbers
import os
import threading
import weakref
from collections.abc import Sequence
from typing import Any

import numpy as np

from puffer.base import Indices, Infos
from puffer.emulation.group import Creator
from puffer.emulation.structure import Options
from puffer.errors import EnvError, checked_int, suggestion
from puffer.machine import usable_cores
from puffer.seeding import env_seeds, fresh_seed
from puffer.vector.crew import Crew, Part
from puffer.vector.restart import RestartingCrew
from puffer.vector.turns import TurnTaking, checked_batch_size

_ON_FAILURE = ("raise", "restart")
_POOLS: "weakref.WeakSet[Multiprocessing]" = weakref.WeakSet()


class Multiprocessing(TurnTaking):
    """Steps Python envs in worker processes. Pass it to `make` as `backend`.

    `num_workers` is how many it has: at most one for each env.
    """

    def __init__(
        self,
        name: str,
        creators: Sequence[Creator],
        *,
        options: Options | None = None,
        seed: Any = None,
        copy: bool = True,
        batch_size: int | None = None,
        first_ready: bool = False,
        num_workers: int | None = None,
        timeout: float | None = None,
        on_failure: str = "raise",
        opening: list[int] | None = None,
    ) -> None:
        count = len(creators)
        wanted = usable_cores() if num_workers is None else checked_int("num_workers", num_workers)
        self.num_workers = min(wanted, count)
        if not isinstance(on_failure, str) or on_failure not in _ON_FAILURE:
            hint = suggestion(str(on_failure), _ON_FAILURE)
            raise ValueError(f"unknown on_failure {on_failure!r}; {hint}")
        batch_size = checked_batch_size(batch_size, count)
        cell = math.gcd(count, batch_size)
        self._first_ready = first_ready and batch_size < count
        if self._first_ready and count % self.num_workers == 0:
            cell = math.gcd(cell, count // self.num_workers)  # so that any workers make a batch
        seeds = env_seeds(fresh_seed() if seed is None else seed, count, self._seed_bits)
        self._crew = crew = self._crew_class(on_failure == "restart")(
            creators, options, seeds, self.num_workers, cell, _checked_timeout(timeout), opening
        )
        self._finalizer = weakref.finalize(self, crew.close)
        self._asking = threading.RLock()  # a worker answers one question at a time
        _POOLS.add(self)
        super().__init__(
            name,
            crew.batch,
            crew.structure,
            seed=seeds,
            copy=copy,
            batch_size=batch_size,
            cell=cell,
        )
        self._restarts = on_failure == "restart"
        self._parts: list[list[Part]] = [[] for _ in self._cells]
        for part in crew.parts:
            self._parts[part.envs.start // cell].append(part)

    def call(self, name: str, /, *args: Any, indices: Indices = None, **kwargs: Any) -> list[Any]:
        return self._ask("call", indices, name, *args, **kwargs)

    def get_attr(self, name: str, indices: Indices = None) -> list[Any]:
        return self._ask("get_attr", indices, name)

    def set_attr(self, name: str, value: Any, indices: Indices = None) -> None:
        self._ask("set_attr", indices, name, value)

    def render(self, index: int = 0) -> np.ndarray:
        return self._ask("render", [index])[0]

    def _ask(self, method: str, indices: Indices, /, *args: Any, **kwargs: Any) -> list[Any]:
        chosen = self._open_indices(indices)
        with self._asking:
            return self._crew.method(method, chosen, args, kwargs)

    def _crew_class(self, restarts: bool) -> type[Crew]:
        return RestartingCrew if restarts else Crew

    def _reset_envs(
        self, seeds: np.ndarray | None, options: dict[str, Any] | None, mask: np.ndarray | None
    ) -> Infos:
        crew = self._crew
        crew.settle()
        for part in crew.parts:
            crew.reset(part, part.of(seeds), options, part.of(mask))
        return [info for part in crew.parts for info in crew.finish(part)]

    def _advance(self, actions: Any, hold: np.ndarray | None) -> Infos:
        crew = self._crew
        self._writer.write(actions, hold)
        self._interrupted = True
        for part in crew.parts:
            crew.step(part, None if hold is None else part.of(hold))
        infos: Infos = []
        for part in crew.parts:
            infos += crew.finish(part)
        self._interrupted = False
        return infos

    def _launch(self, cell: int) -> None:
        for part in self._parts[cell]:
            self._crew.step(part, None)

    def _land(self, cell: int) -> Infos:
        return [info for part in self._parts[cell] for info in self._crew.finish(part)]

    def _choose(self, count: int) -> list[int]:
        while self._first_ready:
            self._crew.watch()
            ready, awaited = [], []
            for cell in self._queue:
                parts = [] if cell in self._landed else self._parts[cell]
                if busy := [part for part in parts if not part.ready]:
                    awaited += busy
                else:
                    ready.append(cell)
                if len(ready) == count:
                    return sorted(ready)
            self._crew.wait_for_any(awaited)
        return super()._choose(count)

    def _require_whole(self) -> None:
        if self._interrupted:
            for worker in self._crew.workers:
                if worker.failure and not self._restarts:  # no reset would help
                    raise EnvError(worker.failure)
            super()._require_whole()

    def _close(self) -> None:
        self._closed = True  # the workers end even if this call does not
        self._finalizer()


def _disown_pools() -> None:
    """A fork shares the workers' memory, so its steps would pass for the parent's."""
    for pool in _POOLS:
        pool._closed = True
        pool._why_closed = "belong to the process that this one forked from; make new ones here"


os.register_at_fork(after_in_child=_disown_pools)


def _checked_timeout(timeout: Any) -> float | None:
    if timeout is None:
        return None
    if isinstance(timeout, bool) or not isinstance(timeout, numbers.Real):
        raise TypeError(f"timeout must be a number of seconds, not {timeout!r}")
    if not float(timeout) > 0:
        raise ValueError(f"timeout must be more than 0 seconds, not {timeout}")
    return float(timeout)
