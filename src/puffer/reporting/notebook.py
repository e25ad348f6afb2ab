"""The callback that shows progress in a notebook, as a bar that updates in place."""

import html
import sys
import time
from importlib import import_module
from typing import Any, Self

from puffer.reporting.display import progress_line
from puffer.reporting.view import View
from puffer.runs.progress import Progress

_FRAME_SECONDS = 0.25


def in_notebook() -> bool:
    """Whether this is an IPython kernel, as in Jupyter, Colab or an editor's notebook."""
    ipython: Any = sys.modules.get("IPython")
    return ipython is not None and hasattr(ipython.get_ipython(), "kernel")


class NotebookDisplay:
    def __init__(self, title: str) -> None:
        self._title, self._next = title, 0.0
        self._view: View | None = None
        self._handle: Any = None

    def __call__(self, progress: Progress) -> None:
        self._view = self._view or View(progress)
        self._view.add(progress)
        if time.monotonic() >= self._next:
            self._show()

    def evaluating(self, done: int, episodes: int, steps: int) -> None:
        if time.monotonic() >= self._next:
            self._show(f"  evaluating: {done} of {episodes} episodes")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._show()

    def _show(self, remark: str = "") -> None:
        if not (view := self._view):
            return
        view.measure_speed()
        text = f"{self._title} {progress_line(view)}{remark}"
        bar = f'<progress value="{view.done:.4f}"></progress> <code>{html.escape(text)}</code>'
        bundle = {"text/html": bar, "text/plain": text}
        if self._handle:
            self._handle.update(bundle, raw=True)
        else:
            self._handle = import_module("IPython.display").display(
                bundle, raw=True, display_id=True
            )
        self._next = time.monotonic() + _FRAME_SECONDS
