"""Starts every Python process that Puffer needs: env workers, trials, seeds and checks.

A child is a new interpreter with its parent's `sys.path`, and never imports the user's script. It
leads a process group of its own, so it misses the terminal's Ctrl-C, and the processes that it
starts end with it. It dies with its parent, even while it holds the GIL. What it cannot print
is lost, and is no error.
"""

import contextlib
import json
import os
import pickle
import pkgutil
import signal
import subprocess
import sys
import traceback
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from puffer.errors import EnvError, InvalidValue, UserError
from puffer.util import streams
from puffer.util._lifeline import follow_parent
from puffer.util.machine import memory_in_use, usable_memory

DYING = 2.0  # seconds to wait for a process that is known to be ending
MAX_CHILDREN = 4096  # in one pool
CHILD_BYTES = 20 * 2**20  # the least that a child with NumPy and Gymnasium holds of its own

_BOOT = (
    "import json, sys; sys.path[:], *setup = json.loads(sys.argv.pop()); "
    "from puffer.util.spawn import _main; _main(*setup)"
)


class Child:
    """A process that `spawn` started. Call `kill` in the end, even if it has exited."""

    def __init__(self, process: subprocess.Popen[bytes], lifeline: int) -> None:
        self.pid = process.pid
        self._process, self._lifeline = process, lifeline
        self._killed = False

    def exit_code(self) -> int | None:
        """None while it lives, and minus the signal's number if a signal ended it."""
        return self._process.poll()

    def exit_reason(self) -> str | None:
        """How it ended, in words that follow its name, or None while it lives."""
        code = self.exit_code()
        return None if code is None else exit_reason(code)

    def wait(self, seconds: float | None = None) -> None:
        """Return when it has ended, or after `seconds`."""
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._process.wait(seconds)

    def terminate(self) -> None:
        """Send SIGTERM to the child, and not to the rest of its group."""
        self._process.terminate()

    def kill(self) -> None:
        """End the child and every process in its group."""
        if not self._killed:
            self._killed = True  # its id may be another's by the next call
            with contextlib.suppress(ProcessLookupError, PermissionError):
                os.killpg(self.pid, signal.SIGKILL)
            self._process.kill()  # an env may have moved it to another group
            os.close(self._lifeline)
        self.wait(DYING)  # it may be stuck in the kernel


def most_children() -> int:
    """How many children one pool may have on this machine."""
    return max(1, min(MAX_CHILDREN, (usable_memory() - memory_in_use()) // CHILD_BYTES))


def require_room(count: int, what: str) -> None:
    """Refuse a count of children that can only be a slip. `what` is their name, in the plural."""
    if count > (most := most_children()):
        raise InvalidValue(
            f"{count:,} {what} are too many for this machine, which can run at most {most:,}: each "
            f"is a process of {CHILD_BYTES >> 20} MiB or more; one for each core is usually best"
        )


def spawn(
    target: Callable[..., None],
    *arguments: Any,
    fds: Sequence[int] = (),
    env: Mapping[str, str] | None = None,
    stdout: int | None = None,
    stderr: int | None = None,
) -> Child:
    """Call a module's function `target` in a new process. `arguments` travel as JSON.

    The child gets the descriptors `fds` under the same numbers, so call `streams.fill_closed`
    before opening them. The other keywords are `Popen`'s.
    """
    streams.fill_closed()
    watched, lifeline = os.pipe()
    try:
        name = f"{target.__module__}:{target.__qualname__}"
        setup = [import_path(), os.getpid(), watched, fds, name, arguments]
        process = subprocess.Popen(
            # -P keeps a json.py in the current folder from being imported before the path is set.
            [sys.executable, "-P", "-u", "-c", _BOOT, json.dumps(setup)],
            stdin=subprocess.DEVNULL,
            stdout=stdout,
            stderr=stderr,
            env=env,
            pass_fds=[watched, *fds],
            process_group=0,
        )
    except BaseException:
        os.close(lifeline)
        raise
    finally:
        os.close(watched)
    return Child(process, lifeline)


def _main(parent: int, lifeline: int, fds: list[int], target: str, arguments: list[Any]) -> None:
    streams.reopen_lossy()
    follow_parent(parent, lifeline)
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent decides what Ctrl-C means
    signal.signal(signal.SIGTTOU, signal.SIG_IGN)  # a background group may still print
    for fd in [lifeline, *fds]:
        os.set_inheritable(fd, False)
    pkgutil.resolve_name(target)(*arguments)


def import_path() -> list[str]:
    """`sys.path`, in a form that holds in any folder."""
    return [os.path.abspath(entry) for entry in sys.path if isinstance(entry, str)]


def extend_import_path(path: Sequence[str]) -> None:
    """Search another machine's `import_path` too, for where machines share their files."""
    sys.path += [entry for entry in path if entry not in sys.path]


def exit_reason(code: int) -> str:
    if code >= 0:
        return f"exited with code {code}"
    try:
        return f"was killed by {signal.Signals(-code).name}"
    except ValueError:
        return f"was killed by signal {-code}"


def portable(error: BaseException) -> Exception:
    """A copy of `error` for a child to send to its parent.

    A UserError or an EnvError keeps its class and attributes. Any other gets the child's traceback
    as a note, and keeps its class only if that is built in, so that the parent imports nothing.
    """
    is_ours = isinstance(error, UserError | EnvError)
    name = type(error).__name__
    copy: Exception = (EnvError if is_ours else RuntimeError)(f"{name}: {error}")
    if is_ours or (isinstance(error, Exception) and type(error).__module__ == "builtins"):
        with contextlib.suppress(Exception):  # one of its attributes may not pickle
            copy = pickle.loads(pickle.dumps(error))
    if not is_ours:
        copy.add_note(f"\nIn the child process:\n{formatted(error)}")
    return copy


def formatted(error: BaseException) -> str:
    """`error` with its traceback, as Python would print it."""
    return "".join(traceback.format_exception(error)).rstrip()
