"""`backend="auto"`: times a spare env for a few milliseconds, and works out the best layout.

The layout must not change a result. So envs that are seen to share state, through their creator
or a global random generator, stay in this process whatever they cost. So do those that play
differently in a worker.
"""

import contextlib
import io
import math
import pickle
import random
import resource
import sys
import time
import warnings
from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import cloudpickle
import numpy as np

from puffer.base import Infos
from puffer.batch import Batch
from puffer.emulation.group import Creator, EnvGroup
from puffer.emulation.structure import Options
from puffer.errors import EnvError
from puffer.machine import usable_cores
from puffer.vector import wire
from puffer.vector.measure import RandomActions, opening
from puffer.vector.multiprocessing import Multiprocessing

# In seconds.
PROBE = 0.004  # how long the spare env is timed for, after as long to warm up
ROUND_TRIP = 8e-6  # what a step on workers costs beyond the envs' own time
EACH_WORKER = 3e-6  # and what each worker adds to that

WORTHWHILE = 0.9  # more processes must promise to cut a step to this share of its time
WAITING_WORKERS = 8  # the most workers a core, for envs that spend their step waiting


@dataclass(frozen=True)
class Cost:
    """The seconds that one step of one env takes."""

    computing: float
    waiting: float = 0.0  # asleep, or blocked on I/O
    packing: float = 0.0  # its infos, in a worker
    unpacking: float = 0.0  # its infos, in the parent

    def on_workers(self, num_envs: int, workers: int, cores: int) -> float:
        """The seconds that a step of all the envs would take."""
        share, work = math.ceil(num_envs / workers), self.computing + self.packing
        slowest = max(share * (work + self.waiting), num_envs * work / cores)
        return slowest + num_envs * self.unpacking + ROUND_TRIP + workers * EACH_WORKER


def best_workers(cost: Cost, num_envs: int, cores: int) -> int:
    """How many workers to use, or 0 for none."""
    best, shortest = 0, num_envs * (cost.computing + cost.waiting)
    most = min(num_envs, cores * (WAITING_WORKERS if cost.waiting else 1))
    for workers in range(most, 1, -1):  # from the top, so that a tie goes to fewer workers
        seconds = cost.on_workers(num_envs, workers, cores)
        if seconds < shortest * (1 if best else WORTHWHILE):
            best, shortest = workers, seconds
    return best


def on_workers(
    name: str, creators: Sequence[Creator], most_workers: int, settings: dict[str, Any]
) -> Multiprocessing | None:
    """The envs on the workers that suit them, or None if they belong in this process."""
    if len(creators) == 1 or not (found := probe(creators[0], settings["options"])):
        return None
    cost, played = found
    if not (workers := min(best_workers(cost, len(creators), usable_cores()), most_workers)):
        return None
    try:
        return Multiprocessing(name, creators, **settings, num_workers=workers, opening=played)
    except (EnvError, TypeError, OSError) as error:
        # An env may not survive the trip to a worker. If the fault is its own, Serial reports it.
        if str(error) == wire.PLAYS_DIFFERENTLY:
            warnings.warn(
                f"{name} {error}, perhaps because this process has changed a module or a class "
                "that it reads, so it is stepped here. To use workers, have the creator make "
                "that change",
                stacklevel=4,
            )
        return None


def probe(creator: Creator, options: Options | None) -> tuple[Cost, list[int]] | None:
    """The cost and the opening of an env made by a copy of `creator`.

    None if it fails, or shares state with others.
    """
    generators = _global_generators()
    states = [read() for read, _ in generators]
    try:
        with warnings.catch_warnings():  # the real envs will give the same ones
            warnings.simplefilter("ignore")
            spare = _Thawer(*_Copier.freeze(creator)).load()
            unused = _Copier.freeze(spare)[0]
            with contextlib.closing(EnvGroup([spare], options=options, seeds=[0])) as group:
                batch = Batch(group.spec, 1)
                played = _warm_up(group, batch)
                cost = _time(group, batch)
            drew = _plain([read() for read, _ in generators]) != _plain(states)
            return None if drew or _Copier.freeze(spare)[0] != unused else (cost, played)
    except Exception:  # if it matters, the real envs will raise it too
        return None
    finally:
        for (_, write), state in zip(generators, states, strict=True):
            write(state)


def _warm_up(group: EnvGroup, batch: Batch) -> list[int]:
    checksums = opening(group, batch)
    played, start = [next(checksums)], time.perf_counter()
    while time.perf_counter() - start < PROBE or len(played) == 1:
        played.append(next(checksums))
    return played


def _time(group: EnvGroup, batch: Batch) -> Cost:
    draw = RandomActions(group.spec, group.spec.agents)
    latest: deque[Infos] = deque(maxlen=4)
    steps, stepping, sleeps = 0, 0.0, _sleeps()
    start, cpu_start = time.perf_counter(), time.thread_time()
    while time.perf_counter() - start < PROBE or not steps:
        batch.actions[...] = draw(batch.action_masks)
        before = time.perf_counter()
        latest.append(group.step(None))
        stepping += time.perf_counter() - before
        steps += 1
    busy = min(1.0, (time.thread_time() - cpu_start) / (time.perf_counter() - start))
    # Time off the CPU is the env's own only if it gave the CPU up; else the machine was busy.
    waiting = 1 - busy if _sleeps() - sleeps >= steps / 2 and busy < 0.8 else 0.0
    several = [info for infos in latest for info in infos]  # as in a message for several envs
    packing = _quickest(lambda: wire.pack_infos(several)) / len(latest)
    return Cost(
        stepping / steps * busy,
        stepping / steps * waiting,
        packing,
        packing / 2,  # about what unpickling takes; here it could overwrite a class of __main__
    )


def _quickest(function: Callable[[], Any]) -> float:
    times = []
    for _ in range(3):
        start = time.perf_counter()
        function()
        times.append(time.perf_counter() - start)
    return min(times)


def _sleeps() -> int:
    return resource.getrusage(getattr(resource, "RUSAGE_THREAD", resource.RUSAGE_SELF)).ru_nvcsw


def _global_generators() -> list[tuple[Callable[[], Any], Callable[[Any], Any]]]:
    """How to read and write the state of each."""
    generators: list[Any] = [
        (random.getstate, random.setstate),
        (lambda: np.random.get_state(legacy=False), np.random.set_state),
    ]
    if torch := sys.modules.get("torch"):
        generators.append((torch.get_rng_state, torch.set_rng_state))
    return generators


def _plain(states: list[Any]) -> bytes:
    return pickle.dumps([state.numpy() if hasattr(state, "numpy") else state for state in states])


class _Copier(cloudpickle.Pickler):  # type: ignore[misc]
    """Copies as a worker's pickle would, closures included, but leaves classes alone."""

    classes: list[type]

    def persistent_id(self, value: Any) -> int | None:
        if not isinstance(value, type):
            return None
        self.classes.append(value)
        return len(self.classes) - 1

    @classmethod
    def freeze(cls, value: Any) -> tuple[bytes, list[type]]:
        file = io.BytesIO()
        copier = cls(file)
        copier.classes = []
        copier.dump(value)
        return file.getvalue(), copier.classes


class _Thawer(pickle.Unpickler):
    def __init__(self, frozen: bytes, classes: list[type]) -> None:
        super().__init__(io.BytesIO(frozen))
        self._classes = classes

    def persistent_load(self, index: int) -> type:
        return self._classes[index]
