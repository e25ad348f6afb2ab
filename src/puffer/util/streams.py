"""Standard streams that are closed, are full or have no reader, as a daemon's may be."""

import io
import os
import sys
from typing import Any


def fill_closed() -> None:
    """Give a closed stream /dev/null, or the next file that is opened would take its place."""
    for fd in range(3):
        try:
            os.fstat(fd)
        except OSError:
            os.set_inheritable(os.open(os.devnull, os.O_RDWR), True)  # it takes the lowest number


def reopen_lossy() -> None:
    """From now on output is unbuffered, and what cannot be written is lost with no error."""
    fill_closed()
    for fd, name in ((1, "stdout"), (2, "stderr")):
        encoding = getattr(getattr(sys, name), "encoding", None)
        file = _LossyFile(fd, "w", closefd=False)
        setattr(sys, name, io.TextIOWrapper(file, encoding, "backslashreplace", write_through=True))


class _LossyFile(io.FileIO):
    def write(self, data: Any, /) -> int:
        try:
            return super().write(data)
        except OSError:
            return memoryview(data).nbytes
