"""Times a spare env for a few milliseconds, and looks for signs that it shares state."""

import contextlib
import enum
import io
import pickle
import resource
import time
import warnings
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import cloudpickle

from puffer.core import global_random
from puffer.core.batch import Batch
from puffer.core.engine import Infos
from puffer.core.recipe import Options
from puffer.emulation.group import Creator, EnvGroup
from puffer.vector.measure import RandomActions, trace_steps
from puffer.vector.workers import wire
from puffer.vector.workers.sharing import Originals, held_objects

SECONDS = 0.004  # how long the spare env is timed for, after as long to warm up


class Reason(enum.Enum):
    """Why envs stay in this process. `probe` finds the first four, and `auto` the others."""

    UNPICKLABLE = "its creator cannot be pickled"
    SPARE_FAILED = "a spare env failed"
    GLOBAL_GENERATOR = "it draws from a global random generator"
    STATEFUL_CREATOR = "its creator changes as it is called"
    ONE_ENV = "there is only one env"
    NO_GAIN = "workers would not be faster"
    CROWDED = "other processes leave too few cores"
    WORKERS_FAILED = "workers could not build it"
    PLAYS_DIFFERENTLY = "it plays differently in a worker"


@dataclass(frozen=True)
class Cost:
    """The seconds that one step of one env takes."""

    computing: float
    waiting: float = 0.0  # asleep, or blocked on I/O
    packing: float = 0.0  # its infos, in a worker
    unpacking: float = 0.0  # its infos, in the parent


@dataclass(frozen=True)
class Probe:
    """What a spare env showed. There is a `cost` if it ran, and always if there is no `reason`."""

    cost: Cost | None = None
    trace: list[int] = field(default_factory=list)  # checksums of its first steps
    reason: Reason | None = None
    shared: list[Any] = field(default_factory=list)  # the script's objects that an env keeps


def probe(creator: Creator, options: Options | None) -> Probe:
    """Try an env made by a copy of `creator`. The global generators are left as they were."""
    with global_random.restored() as states:
        with warnings.catch_warnings(action="ignore"):  # the real envs will give the same ones
            found = _try_copy(creator, options)
        if found.cost and global_random.moved_since(states):
            return Probe(found.cost, found.trace, Reason.GLOBAL_GENERATOR)
        return found


def _try_copy(creator: Creator, options: Options | None) -> Probe:
    try:
        spare, originals = _copy(creator)
        unused = _Copier(spare).data
    except Exception:
        return Probe(reason=Reason.UNPICKLABLE)
    try:
        with contextlib.closing(EnvGroup([spare], options=options, seeds=[0])) as group:
            batch = Batch(group.spec, 1)
            trace = _warm_up(group, batch)
            cost = _time(group, batch)
            shared = held_objects(group, spare, originals)
    except Exception:  # if it matters, the real envs will raise it too
        return Probe(reason=Reason.SPARE_FAILED)
    with contextlib.suppress(Exception):  # it may now hold something that cannot be pickled
        if _Copier(spare).data == unused:
            return Probe(cost, trace, shared=shared)
    return Probe(cost, trace, Reason.STATEFUL_CREATOR)


def _copy(creator: Creator) -> tuple[Creator, Originals]:
    copier = _Copier(creator)
    loader = _Loader(copier.data, copier.classes)
    spare = loader.load()
    copies = loader.memo.copy()
    pairs: list[tuple[Any, Any]] = [
        (copies[index], one) for index, one in copier.memo.copy().values() if index in copies
    ]
    pairs += [(kind, kind) for kind in copier.classes]
    return spare, {id(copy): (copy, original) for copy, original in pairs}


def _warm_up(group: EnvGroup, batch: Batch) -> list[int]:
    checksums = trace_steps(group, batch)
    trace, start = [next(checksums)], time.perf_counter()
    while time.perf_counter() - start < SECONDS or len(trace) == 1:
        trace.append(next(checksums))
    return trace


def _time(group: EnvGroup, batch: Batch) -> Cost:
    sample = RandomActions(group.spec, group.spec.agents)
    latest: deque[Infos] = deque(maxlen=4)
    steps, stepping, sleeps = 0, 0.0, _sleeps()
    start, cpu_start = time.perf_counter(), time.thread_time()
    while time.perf_counter() - start < SECONDS or not steps:
        batch.actions[...] = sample(batch.action_masks)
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


class _Copier(cloudpickle.Pickler):  # type: ignore[misc]
    """Copies as a worker's pickle would, closures included, but leaves classes alone."""

    def __init__(self, value: Any) -> None:
        file = io.BytesIO()
        super().__init__(file)
        self.classes: list[type] = []
        self.dump(value)
        self.data = file.getvalue()

    def persistent_id(self, value: Any) -> int | None:
        if not isinstance(value, type):
            return None
        self.classes.append(value)
        return len(self.classes) - 1


class _Loader(pickle.Unpickler):
    def __init__(self, data: bytes, classes: list[type]) -> None:
        super().__init__(io.BytesIO(data))
        self._classes = classes

    def persistent_load(self, index: int) -> type:
        return self._classes[index]
