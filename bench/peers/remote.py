"""Runs timers in another process, perhaps of another venv, and takes turns with it over a pipe."""

import json
import os
import pkgutil
import subprocess
import sys
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Any

from bench.peers import install
from puffer.vector.measure import Timer, compare, timer


class Remote:
    """A process that calls functions, named as "module:function", with JSON in and out."""

    def __init__(self, python: Path | str = sys.executable) -> None:
        self._process = subprocess.Popen(
            [python, "-m", __name__],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
            env=os.environ | {"JAX_PLATFORMS": "cpu"},
        )

    def __enter__(self) -> "Remote":
        return self

    def __exit__(self, *_: object) -> None:
        with self._process:
            self._process.kill()

    def call(self, function: str, *arguments: Any) -> Any:
        return self.start(function, *arguments)()

    def start(self, function: str, *arguments: Any) -> Callable[[], Any]:
        """As `call`, but it returns at once, with a function that waits for the result."""
        return self._ask("call", function, *arguments)

    def timer(self, function: str, *arguments: Any) -> Timer:
        """Times the stepper that the function returns there."""
        start = self.starter(function, *arguments)
        return lambda seconds: start(seconds)()

    def fastest(self, function: str, choices: list[tuple], seconds: float) -> Timer:
        """As `timer`, with whichever of these arguments win a trial of `seconds` each."""
        timers = {arguments: self.timer(function, *arguments) for arguments in choices}
        return timers[compare(timers, seconds).fastest(choices)]

    def starter(self, function: str, *arguments: Any) -> Callable[[float], Callable[[], float]]:
        """As `timer`, but a turn returns at once, with a function that waits for its rate."""
        return partial(self._ask, "time", self._ask("keep", function, *arguments)())

    def _ask(self, *request: Any) -> Callable[[], Any]:
        print(json.dumps(request), file=self._process.stdin, flush=True)
        return self._answer

    def _answer(self) -> Any:
        assert self._process.stdout
        if not (line := self._process.stdout.readline()):
            raise ChildProcessError(f"a peer's process ended with status {self._process.wait()}")
        return json.loads(line)


def two_processes(stack: ExitStack, function: str, *arguments: Any) -> Timer:
    """Times the steppers that a function returns in two processes at once, and adds the rates."""
    starts = [stack.enter_context(Remote()).starter(function, *arguments) for _ in range(2)]
    return lambda seconds: sum(wait() for wait in [start(seconds) for start in starts])


def in_own_venv(stack: ExitStack, *packages: str) -> Remote | None:
    """A process in the peers' venv, or None if these packages cannot be had."""
    return stack.enter_context(Remote(install.OWN_PYTHON)) if install.present(*packages) else None


def _serve() -> None:
    answers = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)  # what a library prints must not pass for an answer
    timers: list[Timer] = []
    for verb, subject, *arguments in map(json.loads, sys.stdin):
        function = timers[subject] if verb == "time" else pkgutil.resolve_name(subject)
        answer = function(*arguments)
        if verb == "keep":
            timers.append(timer(answer))
            answer = len(timers) - 1
        print(json.dumps(answer), file=answers, flush=True)


if __name__ == "__main__":
    _serve()
