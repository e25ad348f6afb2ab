"""Evens out pinned workers' rollouts, where one core is slower than another or has other work."""

import time
from collections.abc import Sequence
from typing import Protocol

LOOKS = 4  # in a rollout
SOONEST = 0.01  # seconds between them; each look takes a little of a worker's core
LEAD = 0.03  # of a rollout: a smaller one is not worth the caches that a move leaves behind


class Pinned(Protocol):
    core: int | None

    @property
    def steps(self) -> int:
        """Of the rollout in progress."""

    def move_to(self, core: int | None) -> None: ...


class CoreBalancer:
    """A worker that is ahead, and is still gaining, trades cores with one that is behind."""

    def __init__(self) -> None:
        self._interval, self._length = SOONEST, 0  # the latter in steps
        self._began = self._looked = self._heard = 0.0
        self._before: dict[Pinned, int] = {}

    def begin(self, workers: Sequence[Pinned]) -> None:
        """Just before a rollout, while `steps` are still those of the last."""
        self._interval = max(SOONEST, (self._heard - self._began) / LOOKS)
        self._length = max(worker.steps for worker in workers)
        self._began = self._looked = self._heard = time.monotonic()
        self._before = dict.fromkeys(workers, 0)

    def look(self, playing: Sequence[Pinned]) -> float:
        """Trade cores if that is due. Returns the seconds until it next is."""
        self._heard = now = time.monotonic()
        if (left := self._looked + self._interval - now) > 0:
            return left
        steps = {worker: worker.steps for worker in playing}
        gains = {worker: steps[worker] - self._before.get(worker, 0) for worker in playing}
        ranked = sorted(playing, key=steps.__getitem__)
        for behind, ahead in zip(ranked[: len(ranked) // 2], reversed(ranked), strict=False):
            if steps[ahead] - steps[behind] > LEAD * self._length and gains[ahead] > gains[behind]:
                slow, fast = behind.core, ahead.core
                behind.move_to(fast)
                ahead.move_to(slow)
        self._looked, self._before = now, steps
        return self._interval
