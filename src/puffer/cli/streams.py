"""The command's standard streams, which may be closed, full, or unable to show some characters."""

import contextlib
import io
import os
import sys
from collections.abc import Iterator
from typing import Any, TextIO

from puffer.util.streams import fill_closed


def prepare() -> None:
    """Make every stream usable, whether it is closed or has a narrow encoding."""
    fill_closed()
    for fd, name in enumerate(("stdin", "stdout", "stderr")):
        if getattr(sys, name) is None:
            setattr(sys, name, open(os.devnull, "w" if fd else "r"))  # noqa: SIM115
    if isinstance(sys.stdout, io.TextIOWrapper) and (
        sys.stdout.errors == "strict" or sys.stdout.encoding.lower() != "utf-8"
    ):
        sys.stdout.reconfigure(errors="backslashreplace")  # for ± and paths, in any locale


def drop_unwritten(stream: TextIO) -> None:
    """Python flushes again as it exits, and would then change the exit status."""
    try:
        stream.flush()
    except OSError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


@contextlib.contextmanager
def failures_ignored() -> Iterator[None]:
    """Meanwhile, what cannot be printed is lost, whoever prints it, and the work goes on."""
    out: Any = _Tolerant(sys.stdout)
    error: Any = _Tolerant(sys.stderr)
    with contextlib.redirect_stdout(out), contextlib.redirect_stderr(error):
        yield


class _Tolerant:
    def __init__(self, stream: TextIO) -> None:
        self._stream = stream

    def write(self, text: str) -> int:
        with contextlib.suppress(OSError):
            self._stream.write(text)
        return len(text)

    def flush(self) -> None:
        with contextlib.suppress(OSError):
            self._stream.flush()

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)
