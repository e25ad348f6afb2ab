"""Runs functions as coroutines: each on a thread of its own, but never two at once."""

import queue
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any


class _Abandoned(BaseException):
    """Unwinds a function that will not be resumed."""


class Coroutine:
    """Its caller alternates `resume` with the function's `pause`."""

    def __init__(self) -> None:
        self._thread = ThreadPoolExecutor(1)  # always the same: libraries keep state by thread
        self._go, self._wait = queue.SimpleQueue[None](), queue.SimpleQueue[None]()
        self._future: Future[Any] | None = None
        self._is_abandoned = False

    def start(self, function: Callable[[], Any]) -> bool:
        """Run it until it pauses, and say whether it has. Otherwise `result` is ready."""
        self._future = self._thread.submit(function)
        self._future.add_done_callback(lambda _: self._wait.put(None))
        return self._until_paused()

    def resume(self) -> bool:
        self._go.put(None)
        return self._until_paused()

    def pause(self) -> None:
        """For the function to call."""
        if not self._is_abandoned:
            self._wait.put(None)
            self._go.get()
        if self._is_abandoned:
            raise _Abandoned

    def result(self) -> Any:
        assert self._future
        return self._future.result()

    def close(self) -> None:
        """A function that has not ended gets an exception at its pause."""
        self._is_abandoned = True
        self._go.put(None)
        self._thread.shutdown()

    def _until_paused(self) -> bool:
        assert self._future
        self._wait.get()
        if self._future.done():
            self._future.result()  # raises what it raised
        return not self._future.done()
