"""Stages the clocks while a step is checked, so that the twin reads the compiled step's times."""

import contextlib
import functools
import threading
import time
import types
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

from puffer.compiler.model.program import Outside
from puffer.compiler.model.readers import Attribute, Global

KINDS = {time.perf_counter: 0, time.monotonic: 0, time.time: 1}  # as a pc_clock_kind
_TICK = 1e-6  # a loop that waits for the clock must end

Place = tuple[dict[str, Any], str, Callable[[], float]]  # a module's dict, a name, and its clock


def now() -> list[float]:
    return [time.perf_counter(), time.time()]


def places_in(outside: Iterable[Outside]) -> list[Place]:
    """The names under which a program has found a clock in a module."""
    found = []
    for holder, reader, _ in outside:
        names = vars(holder) if isinstance(holder, types.ModuleType) else holder
        if isinstance(reader, Global | Attribute) and type(names) is dict:
            found += [(names, reader.name, one) for one in KINDS if names.get(reader.name) is one]
    return found


@contextlib.contextmanager
def staged(places: Sequence[Place], times: list[float]) -> Iterator[None]:
    """Other threads keep the real time."""
    thread = threading.get_ident()

    def read(clock: Callable[[], float]) -> float:
        if threading.get_ident() != thread:
            return clock()
        times[KINDS[clock]] += _TICK
        return times[KINDS[clock]]

    for names, name, clock in places:
        names[name] = functools.partial(read, clock)
    try:
        yield
    finally:
        for names, name, clock in places:
            names[name] = clock
