"""Runs jobs in other processes, so that one which crashes takes nothing else with it."""

import contextlib
import pickle
import signal
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from multiprocessing.connection import Connection, Pipe, wait
from typing import Any, Generic, Protocol, Self, TypeVar

from puffer.util import streams
from puffer.util.spawn import DYING, Child, exit_reason, portable, spawn

_POLL = 0.1  # seconds between two looks at whether to stop

Ask = Callable[[Any], Any]  # sends a question to the parent, and returns its answer
Handler = Callable[[Any, Ask], Any]  # runs a job, and returns its result


@dataclass(frozen=True)
class Question:
    """What a job has passed to `ask`. The job waits until its runner is sent the answer."""

    content: Any


class RunnerLost(Exception):
    """A job's runner ended or could not be had. `exit_code` is its process's, if it has one."""

    def __init__(self, reason: str, exit_code: int | None = None) -> None:
        super().__init__(reason)
        self.exit_code = exit_code


class Runner(Protocol):
    """Runs one job at a time. Calls of `send` and `receive` alternate."""

    def send(self, message: Any) -> None:
        """Start a job, or answer its question."""

    def receive(self) -> Any:
        """Wait for a `Question`, the job's result, or the exception that ended the job."""

    def kill(self) -> None: ...

    @classmethod
    def wait(cls, runners: Sequence[Self], seconds: float) -> list[Self]:
        """Those with something to receive. It waits at most `seconds` for the first."""


class ProcessRunner:
    """Runs `handler` on each job in one child process, which is replaced if it dies.

    `handler` and all messages travel by pickle. `options` are keywords for `spawn`.
    """

    def __init__(self, handler: Handler, **options: Any) -> None:
        self._handler, self._options = pickle.dumps(handler), options
        self._busy = False
        self._start()

    def send(self, message: Any) -> None:
        if self._connection.closed:
            self._start()
        self._busy = True
        self._send(pickle.dumps(message))

    def receive(self) -> Any:
        try:
            reply = self._connection.recv()
        except (EOFError, OSError):
            self._child.wait(DYING)
            self.kill()
            code = self._child.exit_code()
            reply = RunnerLost("stopped answering" if code is None else exit_reason(code), code)
        self._busy = isinstance(reply, Question)
        return reply

    def interrupt(self) -> None:
        """Have the process exit. A job in progress gets SIGTERM, and its result is dropped."""
        self._connection.close()
        if self._busy:
            self._child.terminate()

    def join(self) -> None:
        self._child.wait()

    def kill(self) -> None:
        self._child.kill()
        self._connection.close()

    @classmethod
    def wait(cls, runners: Sequence[Self], seconds: float) -> list[Self]:
        ready = wait([runner.fileno() for runner in runners], seconds)
        return [runner for runner in runners if runner.fileno() in ready]

    def fileno(self) -> int:
        return self._connection.fileno()

    def _start(self) -> None:
        streams.fill_closed()
        ours, theirs = Pipe()
        with theirs:
            fd = theirs.fileno()
            self._child: Child = spawn(_serve, fd, fds=[fd], **self._options)
        self._connection = ours
        self._send(pickle.dumps(sys.argv))  # first, as the handler's modules may parse it
        self._send(self._handler)

    def _send(self, message: bytes) -> None:
        with contextlib.suppress(ConnectionError):  # `receive` says how the process ended
            self._connection.send_bytes(message)


def _serve(fd: int) -> None:
    connection = Connection(fd)

    def ask(content: Any) -> Any:
        connection.send(Question(content))
        return connection.recv()

    with contextlib.suppress(EOFError, ConnectionError):  # the parent has hung up
        sys.argv[:] = connection.recv()
        handler = connection.recv()
        while True:
            job = connection.recv()
            try:
                result = handler(job, ask)
            except Exception as error:
                result = portable(error)
            except KeyboardInterrupt:  # SIGINT is ignored, so the job has caught a SIGTERM
                sys.exit(128 + signal.SIGTERM)
            connection.send(result)


R = TypeVar("R", bound=Runner)
Tag = TypeVar("Tag")


class JobPool(Generic[R]):
    """Has `size` runners made by `start`. Leaving its `with` block kills them."""

    def __init__(self, start: Callable[[], R], size: int) -> None:
        self.runners: list[R] = []
        with contextlib.ExitStack() as stack:
            for _ in range(size):
                self.runners.append(start())
                stack.callback(self.runners[-1].kill)
            self._stack = stack.pop_all()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._stack.close()

    def run(
        self,
        jobs: Iterable[tuple[Tag, Any]],
        answer: Callable[[Tag, Any], Any] = lambda tag, question: False,
        stop: Callable[[], bool] = lambda: False,
    ) -> Iterator[tuple[Tag, Any]]:
        """Keep the runners busy with (tag, job) pairs, and yield (tag, result) as each job ends.

        The result of a job that failed is an exception. A job is taken only when a runner is free,
        so it may depend on earlier results. `answer` replies to a job's questions. Once `stop()` is
        true, the iteration ends, and jobs in progress are left running.
        """
        waiting, idle = iter(jobs), list(self.runners)
        busy: dict[R, Tag] = {}
        while not stop():
            while idle and (following := next(waiting, None)):
                runner = idle.pop()
                busy[runner], job = following
                runner.send(job)
            if not busy:
                return
            for runner in self.runners[0].wait(list(busy), _POLL):
                reply = runner.receive()
                if isinstance(reply, Question):
                    runner.send(answer(busy[runner], reply.content))
                else:
                    idle.append(runner)
                    yield busy.pop(runner), reply
