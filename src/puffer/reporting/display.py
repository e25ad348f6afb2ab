"""The callback that shows progress: a dashboard on a terminal, and plain lines elsewhere."""

import contextlib
import os
import sys
import time
from typing import TYPE_CHECKING, Self

from puffer.reporting.view import View
from puffer.runs.progress import Progress
from puffer.util.text import count, duration, figure, is_terminal, say

if TYPE_CHECKING:
    from puffer.reporting.dashboard import Dashboard

_QUIET_SECONDS = 1.0  # a shorter run shows only its summary
_QUIET_EVALUATION_SECONDS = 3.0
_FRAME_SECONDS = 0.5
_TRAINING_PER_DRAWING = 300


class Display:
    """A run that is not `alone` on the terminal prints lines, which start with its title."""

    def __init__(self, title: str, alone: bool = True) -> None:
        self._title, self._prefix = title, "" if alone else f"{title}: "
        self._view: View | None = None
        self._dashboard: Dashboard | None = None
        self._evaluation = EvaluationLines(self._prefix)
        can_redraw = is_terminal(sys.stderr) and os.environ.get("TERM") not in ("dumb", "unknown")
        self._redraws = alone and can_redraw
        self._began = time.monotonic()
        self._next = self._began + _QUIET_SECONDS

    def __call__(self, progress: Progress) -> None:
        if self._view is None:
            self._view = View(progress)
        self._view.add(progress)
        if time.monotonic() < self._next:
            return
        self._view.measure_speed()
        if self._redraws:
            try:
                pause = max(_FRAME_SECONDS, min(self._draw(self._view) * _TRAINING_PER_DRAWING, 2))
            except (OSError, SystemExit):  # the terminal has gone; rich exits on a broken pipe
                self._redraws, pause = False, 0
        else:
            say(f"{self._prefix}{progress_line(self._view)}")
            pause = min(max((time.monotonic() - self._began) / 10, 1), 60)
        self._next = time.monotonic() + pause

    def evaluating(self, done: int, episodes: int, steps: int) -> None:
        """Show how far the evaluation is that the run is waiting for."""
        self._evaluation = self._evaluation if steps else EvaluationLines(self._prefix)
        self._evaluation(done, episodes, steps)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        if self._dashboard and self._view:
            with contextlib.suppress(OSError), contextlib.closing(self._dashboard):
                self._draw(self._view)

    def _draw(self, view: View) -> float:
        """Return the CPU seconds that it took."""
        if self._dashboard is None:
            from puffer.reporting.dashboard import Dashboard

            self._dashboard = Dashboard(self._title)
        began = time.thread_time()
        self._dashboard.show(view)
        return time.thread_time() - began


class EvaluationLines:
    """Says now and then how far a slow evaluation is."""

    def __init__(self, prefix: str = "") -> None:
        self._prefix, self._began = prefix, time.monotonic()
        self._next = self._began + _QUIET_EVALUATION_SECONDS

    def __call__(self, done: int, episodes: int, steps: int) -> None:
        if (now := time.monotonic()) >= self._next:
            self._next = now + min(now - self._began, 60)
            far = (
                f"{done} of {episodes} episodes have ended, after {count(steps)} steps of each env"
            )
            say(f"{self._prefix}evaluating: {far}")


def progress_line(view: View) -> str:
    progress = view.progress
    line = (
        f"{view.done:4.0%}  {count(progress.steps):>5} steps  {count(view.steps_per_second):>5}/s"
        f"  {duration(view.seconds_left):>7} left  return {figure(progress.episode_return)}"
    )
    line += "".join(f"  {k} {figure(own.episode_return)}" for k, own in progress.teams.items())
    return line if view.eval_return is None else f"{line}  eval {figure(view.eval_return)}"
