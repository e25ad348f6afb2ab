"""The Ray actor: it runs one worker process on its node, and passes messages to and from it.

The envs are kept out of the actor's own process so that it can say which env crashed or hangs, and
how. Ray would report only that the actor is gone.
"""

import struct
import time

from puffer.util.spawn import extend_import_path
from puffer.vector.ray.channel import Invitation, Listener, is_allowed
from puffer.vector.ray.codec import BatchCodec, as_bytes
from puffer.vector.workers import wire
from puffer.vector.workers._sync import SharedChannel, acquire
from puffer.vector.workers.pool import CLOSING
from puffer.vector.workers.shared_memory import SharedMemoryTransports

# Each message is one of these, a payload as in `wire`, and then any arrays.
REQUEST = struct.Struct("<iiq")  # channel, command, the payload's size
REPLY = struct.Struct("<iiidq")  # code, the worker's progress, seconds stalled, the payload's size
# While a rollout is played, a reply's arrays start with one of these for each tape, and then the
# frames that are new on each. So most of a rollout travels while the rest is being played.
TAPE_NEWS = struct.Struct("<qq")  # its steps so far, and the bytes that follow
POLL = -1  # a command: go on waiting
BUSY, DEAD = -1, -2  # replies: poll again; the payload says how the worker ended
_CHECK_EVERY = 0.02  # seconds


class WorkerHost:
    def __init__(self, shards: list[range], heartbeat: float, path: list[str]) -> None:
        extend_import_path(path)
        self._shards, self._heartbeat = shards, heartbeat
        # Spinning here would take the core from the worker.
        self._transports = SharedMemoryTransports(spin=0.0, cores=[], has_cores=False)
        self._transport = self._transports.open(0, shards)
        self._codecs: list[BatchCodec] = []
        self._commands: dict[int, int] = {}  # the latest on each channel
        self._listener: Listener | None = None
        self._sent: list[int] = []  # bytes of each tape

    def exchange(self, request: bytes) -> bytes:
        """Pass on a command. The reply is the worker's, or within a heartbeat, news of it.

        An empty request asks only how the worker ended, if it has.
        """
        if not request:
            return (self._transport.child.exit_reason() or "").encode()
        index, command, size = REQUEST.unpack_from(request)
        channel, end = self._transport.channels[index], REQUEST.size + size
        if command == wire.STEP:
            as_bytes(self._codecs[index].batch.actions)[:] = memoryview(request)[end:]
        elif command == wire.ATTACH:
            self._attach(request[REQUEST.size : end])
        elif command == wire.PLAY:
            rooms = wire.unpack_play(request[REQUEST.size : end]).rooms
            self._sent = [0] * len(self._transport.blank_tapes(rooms))
        if command != POLL:
            self._commands[index] = command
            channel.send(command, request[REQUEST.size : end])
        news = self._wait(channel)
        frames = self._new_frames() if self._commands[index] == wire.PLAY else []
        if news:
            return b"".join([news, *frames])
        code, payload = channel.receive()
        if self._commands[index] == wire.CLOSE:
            # The driver ends us on this reply, so the worker's exit handlers must run first.
            self._transport.child.wait(CLOSING)
        has_rows = index < len(self._codecs) and code != wire.FAILED
        header = REPLY.pack(code, wire.NO_ENV, wire.IDLE, 0.0, len(payload))
        rows = self._codecs[index].pack() if has_rows else []
        return b"".join([header, payload, *frames, *rows])

    def listen(self) -> Invitation | None:
        from ray.util import get_node_ip_address

        host = get_node_ip_address()  # type: ignore[no-untyped-call]
        self._listener = Listener(host) if is_allowed() else None
        return self._listener.invitation if self._listener else None

    def serve(self) -> None:
        """Take requests from the driver's own connection. This call lasts as long as that does."""
        if self._listener:
            self._listener.serve(self.exchange)

    def _wait(self, channel: SharedChannel) -> bytes | None:
        deadline = time.monotonic() + self._heartbeat
        while not self._transports.wait([channel], _CHECK_EVERY):
            exit_reason, *progress = self._transport.status()
            if (exit_reason or time.monotonic() > deadline) and not channel.ready:
                text = (exit_reason or "").encode()
                return REPLY.pack(DEAD if exit_reason else BUSY, *progress, len(text)) + text
        return None

    def _new_frames(self) -> list[bytes | memoryview]:
        tapes, sent = self._transport.tapes, self._sent
        steps, self._sent = map(list, zip(*(tape.reach for tape in tapes), strict=True))
        acquire()
        frames = [tape.room[a:b].data for tape, a, b in zip(tapes, sent, self._sent, strict=True)]
        return [*map(TAPE_NEWS.pack, steps, map(len, frames)), *frames]

    def _attach(self, payload: bytes) -> None:
        batch = self._transports.map(*wire.unpack_command(payload))
        self._codecs = [BatchCodec(batch.select(envs.start, envs.stop)) for envs in self._shards]
