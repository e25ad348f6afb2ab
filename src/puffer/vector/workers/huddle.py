"""What `backend="auto"` does if other programs take the cores once it has chosen workers.

A step then waits for whichever worker is last to get a turn on its core. Gathered on the parent's
core, the workers run one after another in the parent's own turn, much as Serial would.
"""

import os
from collections.abc import Sequence

from puffer.vector.workers._sync import current_core
from puffer.vector.workers.shared_memory import SharedMemoryTransport

WINDOW = 0.04  # seconds of steps that a layout is judged by: several of the scheduler's turns
LEAST_PATIENCE, MOST_PATIENCE = 4, 64  # windows between two trials of the other layout
SERIAL_SHARE = 0.4  # of a huddled step: the least that Serial would take with a core to itself


class Huddle:
    """It is tried when steps take longer than `serial_seconds`, and kept while it is faster."""

    def __init__(self, workers: Sequence[SharedMemoryTransport], serial_seconds: float) -> None:
        self._workers, self._serial_seconds = workers, serial_seconds
        self._homes: list[int | None] | None = None  # the workers' own cores, while they are away
        self._core: int | None = None
        self._seconds, self._steps = 0.0, 0
        self._to_beat: float | None = None  # during a trial: the other layout's seconds a step
        self._patience, self._windows_left = LEAST_PATIENCE, 0

    @property
    def is_on(self) -> bool:
        return self._homes is not None

    def count(self, seconds: float) -> None:
        """A step has taken this long."""
        self._seconds += seconds
        self._steps += 1
        if self._seconds > WINDOW and self._steps > 1:
            self._judge(self._seconds / self._steps)
            self._seconds, self._steps = 0.0, 0
        if self._homes is not None and (core := current_core()) != self._core:
            self._core = core
            for worker in self._workers:
                worker.move_to(core)

    def end(self) -> None:
        self._to_beat = None
        if self.is_on:
            self._switch()

    def _judge(self, mean: float) -> None:
        if self.is_on:  # the envs may have grown slower since they were timed
            self._serial_seconds = max(self._serial_seconds, SERIAL_SHARE * mean)
        if self._to_beat is not None:
            has_won, self._to_beat = mean < self._to_beat, None
            self._patience = LEAST_PATIENCE if has_won else min(2 * self._patience, MOST_PATIENCE)
            self._windows_left = self._patience
            if not has_won:
                self._switch()
            return
        self._windows_left -= 1
        if self._windows_left <= 0 and (self.is_on or mean > self._serial_seconds):
            self._to_beat = mean
            self._switch()

    def _switch(self) -> None:
        homes, self._core = self._homes, None
        self._homes = [worker.core for worker in self._workers] if homes is None else None
        for index, worker in enumerate(self._workers):
            worker.allow_spinning(homes is not None)  # a spin would keep the core from the others
            if homes is not None:
                worker.move_to(homes[index])


def is_possible() -> bool:
    return hasattr(os, "sched_setaffinity") and current_core() >= 0
