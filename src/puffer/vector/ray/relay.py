"""The Ray actor: it runs one worker process on its node, and passes messages to and from it.

The envs are kept out of the actor's own process so that it can say which env crashed or hangs, and
how. Ray would report only that the actor is gone.
"""

import contextlib
import os
import pickle
import struct
import sys
import time

from puffer.batch import Batch
from puffer.vector import wire
from puffer.vector._sync import Line, Mapping
from puffer.vector.crew import CLOSING
from puffer.vector.process import Mailbox, Process, anonymous_file
from puffer.vector.ray import link
from puffer.vector.ray.parcel import Parcel, as_bytes

# Each message is one of these, a payload as in `wire`, and then any arrays.
REQUEST = struct.Struct("<iiq")  # line, command, the payload's size
REPLY = struct.Struct("<iiidq")  # code, the worker's progress, seconds stalled, the payload's size
POLL = -1  # a command: go on waiting
BUSY, DEAD = -1, -2  # replies: poll again; the payload says how the worker ended
_CHECK_EVERY = 0.02  # seconds


class Relay:
    def __init__(self, parts: list[range], heartbeat: float, path: list[str]) -> None:
        # Where nodes share the driver's files, its modules are then found too.
        sys.path += [entry for entry in path if entry not in sys.path]
        self._parts, self._heartbeat = parts, heartbeat
        self._owner = contextlib.ExitStack()
        mailbox = Mailbox.create(0, self._owner)
        self._bell = mailbox.bell(0.0)  # spinning would take the core from the worker
        self._slab_fd = anonymous_file(0, self._owner)
        self._process = Process(len(parts), mailbox, self._slab_fd, False)
        self._parcels: list[Parcel] = []
        self._commands: dict[int, int] = {}  # the latest on each line
        self._listener: link.Listener | None = None

    def exchange(self, request: bytes) -> bytes:
        """Pass on a command. The reply is the worker's, or within a heartbeat, news of it.

        An empty request asks only how the worker ended, if it has.
        """
        if not request:
            return (self._process.fate() or "").encode()
        index, command, size = REQUEST.unpack_from(request)
        line, end = self._process.every_line[index], REQUEST.size + size
        if command == wire.STEP:
            as_bytes(self._parcels[index].batch.actions)[:] = memoryview(request)[end:]
        elif command == wire.ATTACH:
            self._attach(request[end:])
        if command != POLL:
            self._commands[index] = command
            line.send(command, request[REQUEST.size : end])
        if news := self._wait(line):
            return news
        code, payload = line.receive()
        closed, deadline = self._commands[index] == wire.CLOSE, time.monotonic() + CLOSING
        while closed and not self._process.fate() and time.monotonic() < deadline:
            time.sleep(0.002)  # the driver ends us on this reply, so exit handlers must run first
        has_rows = index < len(self._parcels) and code != wire.FAILED
        header = REPLY.pack(code, wire.NO_ENV, wire.IDLE, 0.0, len(payload))
        return b"".join([header, payload, *(self._parcels[index].pack() if has_rows else ())])

    def listen(self) -> link.Invitation | None:
        from ray.util import get_node_ip_address

        host = get_node_ip_address()  # type: ignore[no-untyped-call]
        self._listener = link.Listener(host) if link.is_allowed() else None
        return self._listener.invitation if self._listener else None

    def serve(self) -> None:
        """Take requests from the driver's own connection. This call lasts as long as that does."""
        if self._listener:
            self._listener.serve(self.exchange)

    def _wait(self, line: Line) -> bytes | None:
        process, deadline = self._process, time.monotonic() + self._heartbeat
        while not self._bell.wait([line], 1, _CHECK_EVERY):
            fate, stalled = process.fate(), process.stalled_for()
            if (fate or time.monotonic() > deadline) and not line.ready:
                text = (fate or "").encode()
                code = DEAD if fate else BUSY
                return REPLY.pack(code, *process.progress, stalled, len(text)) + text
        return None

    def _attach(self, layout: bytes) -> None:
        spec, num_envs = pickle.loads(layout)
        nbytes = Batch.nbytes(spec, num_envs)
        os.ftruncate(self._slab_fd, nbytes)  # sparse: only this worker's rows take memory
        batch = Batch(spec, num_envs, Mapping(self._slab_fd, nbytes))
        self._parcels = [Parcel(batch.select(envs.start, envs.stop)) for envs in self._parts]
