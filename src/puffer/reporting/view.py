"""What a display remembers of a run."""

import math
import time

from puffer.runs.progress import Progress

_MOST_POINTS = 512
_SPEED_SECONDS = 5.0  # how long a change of speed takes to show


class View:
    def __init__(self, progress: Progress) -> None:
        self.progress = progress
        self.eval_return: float | None = None
        self.returns: list[float] = []  # evenly spaced over the updates seen
        self.steps_per_second = progress.steps_per_second  # lately, by the clock
        self._stride = 1
        self._began = time.monotonic()
        self._measured = self._began, progress.steps

    @property
    def done(self) -> float:
        return min(self.progress.steps / self.progress.total_steps, 1)

    @property
    def seconds_left(self) -> float:
        steps_left = max(self.progress.total_steps - self.progress.steps, 0)
        return steps_left / max(self.steps_per_second, 1e-3)

    def add(self, progress: Progress) -> None:
        self.progress = progress
        if progress.eval_return is not None:
            self.eval_return = progress.eval_return
        score = progress.episode_return
        if score is not None and progress.updates % self._stride == 0 and math.isfinite(score):
            self.returns.append(score)
            if len(self.returns) == _MOST_POINTS:
                del self.returns[1::2]
                self._stride *= 2

    def measure_speed(self) -> None:
        (then, steps), now = self._measured, time.monotonic()
        if self.progress.steps > steps:
            weight = min((now - then) / min(now - self._began, _SPEED_SECONDS), 1)
            latest = (self.progress.steps - steps) / (now - then)
            self.steps_per_second += weight * (latest - self.steps_per_second)
            self._measured = now, self.progress.steps
