"""The parent's handle on one worker process: starting it, watching it and ending it."""

import contextlib
import json
import os
import signal
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass

from puffer.vector._sync import HEADER_BYTES, LINE_BYTES, Bell, Line, Mapping, progress

IS_LINUX = sys.platform == "linux"  # elsewhere there is neither futex nor memfd
SPIN = 200e-6  # seconds that a wait spins for before it sleeps

_BOOT = (
    "import json, sys; setup = json.loads(sys.argv.pop()); sys.path[:] = setup.pop('path'); "
    "from puffer.vector.worker import main; main(**setup)"
)
_ONE_THREAD = dict.fromkeys(
    ["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"], "1"
)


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
class Mailbox:
    """The descriptors by which one process is reached: a file with its bell and lines in it."""

    fd: int
    size: int
    pipe: list[int]  # empty where the bell is a futex

    @classmethod
    def create(cls, lines: int, owner: contextlib.ExitStack) -> "Mailbox":
        size = HEADER_BYTES + lines * LINE_BYTES
        return cls(anonymous_file(size, owner), size, [] if IS_LINUX else _pipe(owner))

    def bell(self, spin: float = SPIN) -> Bell:
        return Bell(Mapping(self.fd, self.size), self.pipe, spin)

    def progress(self) -> memoryview:
        return progress(Mapping(self.fd, self.size))

    def lines(self, peer: Bell, *, is_parent: bool) -> list[Line]:
        memory, count = Mapping(self.fd, self.size), (self.size - HEADER_BYTES) // LINE_BYTES
        return [Line(memory, self.fd, index, peer, is_parent) for index in range(count)]


class Process:
    """A new interpreter that serves `lines`, one a group of envs, and then `control`."""

    def __init__(self, groups: int, parent: Mailbox, slab_fd: int, has_core: bool) -> None:
        with contextlib.ExitStack() as owner:
            own = Mailbox.create(groups + 1, owner)
            *self.lines, self.control = self.every_line = own.lines(own.bell(), is_parent=True)
            self.progress = own.progress()
            lifeline, _ = _pipe(owner)
            setup = {
                "path": [os.path.abspath(entry) for entry in sys.path if isinstance(entry, str)],
                "parent_pid": os.getpid(),
                "lifeline": lifeline,
                "slab_fd": slab_fd,
                "has_core": has_core,
                "own": vars(own),
                "parent": vars(parent),
            }
            # In a group of its own, it misses the terminal's Ctrl-C and ends with its children.
            self._popen = subprocess.Popen(
                [sys.executable, "-u", "-c", _BOOT, json.dumps(setup)],
                stdin=subprocess.DEVNULL,
                env=os.environ | _ONE_THREAD,
                pass_fds=[lifeline, slab_fd, own.fd, *own.pipe, parent.fd, *parent.pipe],
                process_group=0,
            )
            self._owner = owner.pop_all()
        self.pid = self._popen.pid
        self._killed = False
        self._state: object = None
        self._state_since = 0.0

    def pin(self, core: int) -> None:
        """Keep the worker's main thread on one core. Threads that its envs have made stay free."""
        with contextlib.suppress(OSError):
            os.sched_setaffinity(self.pid, {core})

    def stalled_for(self) -> float:
        """For how long the worker has been seen in the same env on the same command."""
        owed = [(line, line.turn) for line in self.every_line if line.expecting and not line.ready]
        state = (owed, self.progress.tolist())
        if not owed or state != self._state:
            self._state, self._state_since = state, time.monotonic()
        return time.monotonic() - self._state_since

    def fate(self) -> str | None:
        """How the process ended, or None if it lives."""
        code = self._popen.poll()
        if code is None:
            return None
        if code >= 0:
            return f"exited with code {code}"
        try:
            return f"was killed by {signal.Signals(-code).name}"
        except ValueError:
            return f"was killed by signal {-code}"

    def kill(self) -> None:
        """End the process and any that it started. Replies already made stay readable."""
        if not self._killed:
            self._killed = True  # its id may be another's by the next call
            with contextlib.suppress(ProcessLookupError, PermissionError):
                os.killpg(self.pid, signal.SIGKILL)
            self._popen.kill()  # an env may have moved it to another group
        with contextlib.suppress(subprocess.TimeoutExpired):  # stuck in the kernel
            self._popen.wait(2.0)

    def release(self) -> None:
        """Kill the process, and close its descriptors."""
        self.kill()
        self._owner.close()
