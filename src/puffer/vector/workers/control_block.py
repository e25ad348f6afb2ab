"""The shared memory through which a worker and its parent signal to each other."""

import contextlib
import os
import sys
import tempfile
from dataclasses import dataclass
from typing import Self

import numpy as np

from puffer.vector.workers._sync import (
    CHANNEL_BYTES,
    HEADER_BYTES,
    MAX_MESSAGE_BYTES,
    Mapping,
    Notifier,
    SharedChannel,
    progress,
)

IS_LINUX = sys.platform == "linux"  # elsewhere there is neither futex nor memfd
SPIN = 200e-6  # seconds that a wait spins for before it sleeps


def _keep(fd: int, owner: contextlib.ExitStack) -> int:
    owner.callback(os.close, fd)
    return fd


def anonymous_file(size: int, owner: contextlib.ExitStack) -> int:
    """A descriptor of a zeroed file that has no name, so that it goes with its last user."""
    if IS_LINUX and hasattr(os, "memfd_create"):
        fd = _keep(os.memfd_create("puffer"), owner)
    else:
        fd = owner.enter_context(tempfile.TemporaryFile()).fileno()  # noqa: SIM115
    os.ftruncate(fd, size)
    return fd


def _pipe(owner: contextlib.ExitStack) -> list[int]:
    ends = [_keep(fd, owner) for fd in os.pipe()]
    for fd in ends:
        os.set_blocking(fd, False)
    return ends


@dataclass(frozen=True)
class ControlBlock:
    """The descriptors by which one process is reached: a file with its notifier and channels."""

    fd: int
    size: int
    pipe: list[int]  # empty where the notifier is a futex

    @classmethod
    def create(cls, channels: int, owner: contextlib.ExitStack) -> Self:
        size = HEADER_BYTES + channels * CHANNEL_BYTES
        return cls(anonymous_file(size, owner), size, [] if IS_LINUX else _pipe(owner))

    def notifier(self, spin: float = SPIN) -> Notifier:
        return Notifier(Mapping(self.fd, self.size), self.pipe, spin)

    def progress(self) -> memoryview:
        return progress(Mapping(self.fd, self.size))

    def channels(self, peer: Notifier, *, is_parent: bool) -> list[SharedChannel]:
        memory, indices = Mapping(self.fd, self.size), range(self._channel_count)
        return [SharedChannel(memory, self.fd, index, peer, is_parent) for index in indices]

    def tape_memory(self, size: int) -> np.ndarray:
        """Bytes for a worker's tapes. They lie in its file, past the room for long messages."""
        start = (self._channel_count + 1) * MAX_MESSAGE_BYTES
        if os.fstat(self.fd).st_size < start + size:
            os.ftruncate(self.fd, start + size)
        return np.asarray(Mapping(self.fd, size, start))

    @property
    def _channel_count(self) -> int:
        return (self.size - HEADER_BYTES) // CHANNEL_BYTES
