"""The backend that steps envs in worker processes, straight into shared memory."""

import math
import numbers
import os
import threading
import time
import weakref
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from puffer.core.engine import NO_ROWS, Infos
from puffer.core.recipe import EnvRecipe, VecOptions
from puffer.core.rollout_workers import Order, Played, RolloutWorkers
from puffer.core.vec_env import VecEnv
from puffer.emulation.group import Creator
from puffer.errors import InvalidType, InvalidValue, checked_int, suggestion
from puffer.util.machine import usable_cores
from puffer.util.spawn import most_children, require_room
from puffer.vector.scheduler import BatchScheduler

if TYPE_CHECKING:  # a program without workers does not wait for their code to load
    from puffer.vector.workers.engine_group import Opener
    from puffer.vector.workers.shards import Shard
    from puffer.vector.workers.transport import TransportFactory

_ON_FAILURE = ("raise", "restart")
_ENGINES: "weakref.WeakSet[WorkerEngine]" = weakref.WeakSet()


class Multiprocessing(VecEnv):
    """Steps Python envs in worker processes. Pass it to `make` as `backend`.

    `num_workers` is how many it has: at most one for each env.
    """

    def __init__(self, engine: "WorkerEngine", *, seed: Any, copy: bool) -> None:
        super().__init__(engine, seed=seed, copy=copy)
        self.num_workers = engine.num_workers


class WorkerEngine(BatchScheduler):
    """`vec` is as `open_envs` has settled it, with a seed for each env and a `batch_size`.

    `trace` and `shared` are from a `Probe`. A change to one of `shared` gets a warning.
    `serial_seconds` is what it says that a step would take in one process.
    """

    threads = 1  # of each worker

    def __init__(
        self,
        recipe: EnvRecipe,
        creators: Sequence[Creator],
        vec: VecOptions,
        trace: list[int] | None = None,
        shared: Sequence[Any] = (),
        serial_seconds: float | None = None,
    ) -> None:
        from puffer.vector.workers import huddle
        from puffer.vector.workers.pool import WorkerPool
        from puffer.vector.workers.rollouts import RolloutDispatcher
        from puffer.vector.workers.shards import Building, spread
        from puffer.vector.workers.sharing import watch_in_script

        count, wanted, on_failure = len(creators), vec.num_workers, vec.on_failure
        if wanted is None:
            wanted = min(usable_cores(), most_children())
        self.num_workers = min(checked_int("num_workers", wanted), count)
        self._require_room()
        if not isinstance(on_failure, str) or on_failure not in _ON_FAILURE:
            hint = suggestion(str(on_failure), _ON_FAILURE)
            raise InvalidValue(f"unknown on_failure {on_failure!r}; {hint}")
        chunk, timeout = math.gcd(count, vec.batch_size), _checked_timeout(vec.timeout)
        self._first_ready = vec.first_ready and vec.batch_size < count
        if self._first_ready and count % self.num_workers == 0:
            chunk = math.gcd(chunk, count // self.num_workers)  # so that any workers make a batch
        building = Building(recipe.options, shared, self._opener(recipe, vec))
        workers = spread(creators, building, self.num_workers, chunk)
        self._watch = watch_in_script(shared) if shared else None
        transports = self._open_transports(chunk == count, timeout)
        self.pool = pool = WorkerPool(transports, on_failure, workers, vec.seed, timeout, trace)
        self._finalizer = weakref.finalize(self, pool.close)
        self._asking = threading.RLock()  # a worker answers one question at a time
        super().__init__(recipe, pool.batch, pool.structure, vec.batch_size, chunk)
        _ENGINES.add(self)
        self.is_compiled = pool.is_compiled
        self.shares = [worker.envs for worker in workers]
        self._huddle, self._sending_seconds = None, 0.0
        if serial_seconds and chunk == count and huddle.is_possible():
            local: list[Any] = [worker.transport for worker in workers]
            self._huddle = huddle.Huddle(local, serial_seconds)
        self._rollouts = RolloutDispatcher(pool, self.name)
        self._shards: list[list[Shard]] = [[] for _ in self._chunks]
        for shard in pool.shards:
            self._shards[shard.envs.start // chunk].append(shard)

    @property
    def rollout_workers(self) -> RolloutWorkers | None:
        return self if self.batch_size == self.num_envs else None

    def play(self, order: Order) -> list[Played]:
        self.require_ready("train")
        if self._watch:
            self._watch.poll()
        if self._huddle:
            self._huddle.end()
        self._interrupted = True
        parts, late = self._rollouts.play(order, self.batch.spec.has_action_masks)
        if late is not None:  # the workers have stopped at different steps, so a reset must follow
            assert self.optional_masks
            self.optional_masks.report(late)
            self._require_whole()
        self._interrupted = False
        return parts

    def send(self, actions: Any) -> None:
        if self._watch:
            self._watch.poll()
        super().send(actions)

    def call(self, name: str, args: tuple, kwargs: dict, indices: Sequence[int]) -> list[Any]:
        return self._ask("call", indices, name, *args, **kwargs)

    def get_attr(self, name: str, indices: Sequence[int]) -> list[Any]:
        return self._ask("get_attr", indices, name)

    def set_attr(self, name: str, value: Any, indices: Sequence[int]) -> None:
        self._ask("set_attr", indices, name, value)

    def render(self, index: int) -> np.ndarray:
        return self._ask("render", [index])[0]

    def disown(self) -> None:
        """A fork shares the workers' memory, so its steps would pass for the parent's."""
        self.closed = True
        self._why_closed = "belong to the process that this one forked from; make new ones here"

    def _ask(self, method: str, indices: Sequence[int], /, *args: Any, **kwargs: Any) -> list[Any]:
        with self._asking:
            return self.pool.method(method, list(indices), args, kwargs)

    def _opener(self, recipe: EnvRecipe, vec: VecOptions) -> "Opener | None":
        return None

    def _require_room(self) -> None:
        require_room(self.num_workers, "workers")

    def _open_transports(self, in_lockstep: bool, timeout: float | None) -> "TransportFactory":
        from puffer.vector.workers import shared_memory

        return shared_memory.for_this_machine(self.num_workers, in_lockstep)

    def _reset_envs(
        self, seeds: np.ndarray | None, options: dict[str, Any] | None, mask: np.ndarray | None
    ) -> Infos:
        if self._watch:
            self._watch.poll()
        return self.pool.reset(seeds, options, mask)

    def _advance(self, actions: Any, hold: np.ndarray | None) -> Infos:
        pool = self.pool
        if self._watch:
            self._watch.poll()
        self._writer.write(actions, hold)
        self._interrupted, began = True, time.perf_counter()
        pool.submit(pool.shards, hold)
        infos = pool.wait(pool.shards)
        self._interrupted = False
        if self._huddle:
            self._huddle.count(time.perf_counter() - began)
        return infos

    def _spare_gives_masks(self) -> bool:
        return any(self._ask("gives_masks", range(self.num_envs)))

    def _submit(self, chunk: int) -> None:
        began = time.perf_counter()
        self.pool.submit(self._shards[chunk])
        self._sending_seconds = time.perf_counter() - began

    def _wait(self, chunk: int) -> Infos:
        began = time.perf_counter()
        infos = self.pool.wait(self._shards[chunk])
        if self._huddle:
            self._huddle.count(self._sending_seconds + time.perf_counter() - began)
        return infos

    def _lost_rows(self, rows: np.ndarray) -> np.ndarray:
        restarts = self.pool.restarts
        return rows[restarts.lost_rows[rows]] if restarts else NO_ROWS

    def _choose(self, count: int) -> list[int]:
        while self._first_ready:
            self.pool.watch()
            ready, awaited = [], []
            for chunk in self._queue:
                shards = [] if chunk in self._finished else self._shards[chunk]
                if busy := [shard for shard in shards if not shard.ready]:
                    awaited += busy
                else:
                    ready.append(chunk)
                if len(ready) == count:
                    return sorted(ready)
            self.pool.wait_for_any(awaited)
        return super()._choose(count)

    def _require_whole(self) -> None:
        if self._interrupted:
            self.pool.require_alive()  # for a dead worker, no reset would help
            super()._require_whole()

    def _close(self) -> None:
        self.closed = True  # the workers end even if this call does not
        self._finalizer()
        if self._watch:
            self._watch.catch_up()


def _disown_engines() -> None:
    for engine in _ENGINES:
        engine.disown()


os.register_at_fork(after_in_child=_disown_engines)


def _checked_timeout(timeout: Any) -> float | None:
    if timeout is None:
        return None
    if isinstance(timeout, bool) or not isinstance(timeout, numbers.Real):
        raise InvalidType(f"timeout must be a number of seconds, not {timeout!r}")
    if not float(timeout) > 0:
        raise InvalidValue(f"timeout must be more than 0 seconds, not {timeout}")
    return float(timeout)
