"""The transport to workers behind Ray actors. It copies their rows to and from our batch."""

import atexit
import contextlib
import functools
import time
from collections import deque
from collections.abc import Callable, Collection, Sequence
from typing import Any

import numpy as np
import ray
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from puffer.core.batch import Batch, Spec, aligned_zeros
from puffer.core.tape import Tape, erased, memory_for, tapes_in
from puffer.util.spawn import import_path
from puffer.vector.ray import cluster
from puffer.vector.ray.channel import TcpChannel, is_allowed
from puffer.vector.ray.channel import wait as wait_for_tcp
from puffer.vector.ray.codec import BatchCodec
from puffer.vector.ray.host import BUSY, DEAD, POLL, REPLY, REQUEST, TAPE_NEWS, WorkerHost
from puffer.vector.workers import wire
from puffer.vector.workers.transport import WorkerStatus

# In seconds.
HEARTBEAT = 0.25  # the most between an actor's reports on a busy worker
PLACING = 60.0  # for the cluster to find room for an actor and start it
LATENESS = 5.0  # how late a heartbeat may be before the silence counts against `timeout`
_FETCHING = 60.0  # for a reply that is known to exist to reach this node
_DYING = 2.0  # how long `close` waits for an actor to be gone


@functools.cache
def _actor_class() -> Any:
    # Task events are for Ray's dashboard, and would cost time and memory on every step.
    return ray.remote(enable_task_events=False)(WorkerHost)  # type: ignore[call-overload]


class RayTransports:
    """A `TransportFactory` that keeps the connection to Ray open. `timeout` is the pool's."""

    def __init__(self, placement: cluster.Placement, timeout: float | None) -> None:
        self._placement = placement
        self._heartbeat = min(HEARTBEAT, (timeout or np.inf) / 4)
        self._owner = contextlib.ExitStack()
        self._owner.enter_context(cluster.connected(None))

    def open(self, index: int, shards: list[range]) -> "RayTransport":
        return RayTransport(index, shards, self._heartbeat, self._placement)

    def allocate(self, spec: Spec, num_envs: int) -> Batch:
        return Batch(spec, num_envs)

    def wait(self, channels: list["ActorChannel"], seconds: float) -> bool:
        deadline = time.monotonic() + seconds
        while all(channel.reply is None for channel in channels):
            if (left := deadline - time.monotonic()) <= 0:
                return False
            _wait({channel.transport for channel in channels}, left)
        return True

    def begin_rollouts(self, transports: list["RayTransport"]) -> Sequence[int]:
        return range(len(transports))

    def wait_for_rollouts(self, transports: list["RayTransport"], seconds: float) -> list[bool]:
        channels = [transport.channels[0] for transport in transports]
        self.wait(channels, seconds)
        return [channel.reply is not None for channel in channels]

    def before_exit(self, close_pool: Callable[[], None]) -> None:
        """If Python exits with the pool still open, close it while Ray is connected."""
        atexit.register(close_pool)  # later than Ray's own handler, so it runs earlier
        self._owner.callback(atexit.unregister, close_pool)

    def close(self) -> None:
        self._owner.close()


class RayTransport:
    """A `Transport`. Requests go as calls of the actor until the envs are built, then by TCP."""

    def __init__(
        self, index: int, shards: list[range], heartbeat: float, placement: cluster.Placement
    ) -> None:
        self._shards, self._placement, self._heartbeat = shards, placement, heartbeat
        self.channels = [ActorChannel(self, number) for number in range(len(shards) + 1)]
        self._progress = (wire.NO_ENV, wire.IDLE)
        self._exit_reason: str | None = None
        self._stalled = 0.0
        self._placed = False
        self.tapes: list[Tape] = []
        self._heard_at = time.monotonic()
        self._actor: Any = None
        self.calls: deque[tuple[Any, Callable[[bytes], None]]] = deque()  # and who takes each reply
        self.tcp: TcpChannel | None = None
        self._serving: Any = None  # the call in which the actor serves `tcp`
        self._node: str | None = None  # the one that was asked for
        if ray.is_initialized():  # if not, `ask` says so
            options = cluster.actor_options(placement.needs) if placement.reserves else {}
            self._node = placement.node_for(index)
            if self._node:  # if none has room, one may yet join
                options["scheduling_strategy"] = NodeAffinitySchedulingStrategy(
                    self._node, soft=True, _spill_on_unavailable=True
                )
            self._actor = _actor_class().options(**options).remote(shards, heartbeat, import_path())

    def attach(self, batch: Batch) -> None:
        *channels, control = self.channels
        for channel, envs in zip(channels, self._shards, strict=True):
            channel.codec = BatchCodec(batch.select(envs.start, envs.stop))
        self._connect()
        control.send(wire.ATTACH, wire.pack_attach(batch))

    def blank_tapes(self, rooms: list[int]) -> list[Tape]:
        if rooms != [len(tape.room) for tape in self.tapes]:
            self.tapes = tapes_in(aligned_zeros(memory_for(rooms)), rooms)
        return erased(self.tapes)

    def status(self) -> WorkerStatus:
        """It is stalled as the actor last said, or for as long as the actor's report is overdue."""
        self._look_for_an_end()
        stalled = 0.0
        if asked := [one.asked_at for one in self.channels if one.expecting and one.reply is None]:
            silent = time.monotonic() - max(min(asked), self._heard_at)
            stalled = max(self._stalled, silent - LATENESS)
        return WorkerStatus(self._exit_reason, *self._progress, stalled)

    def probe(self) -> None:
        if any(channel.expecting for channel in self.channels):
            return
        answers: list[bytes] = []

        def take(exit_reason: bytes) -> None:
            answers.append(exit_reason)
            if exit_reason:
                self.end(exit_reason.decode())

        self.ask(b"", take)
        deadline = time.monotonic() + LATENESS
        while not answers and not self._exit_reason and time.monotonic() < deadline:
            _wait([self], LATENESS)

    def kill(self) -> None:
        self._look_for_an_end()
        self.end("was killed")
        self._hang_up()
        with contextlib.suppress(Exception):
            if ray.is_initialized():
                ray.kill(self._actor)

    def close(self) -> None:
        self.kill()
        actor, self._actor, deadline = self._actor, None, time.monotonic() + _DYING
        with contextlib.suppress(Exception):  # which is the sign that it has gone
            while ray.is_initialized() and time.monotonic() < deadline:
                ray.get(actor.__ray_ready__.remote(), timeout=_DYING)

    def end(self, how: str) -> None:
        self._exit_reason = self._exit_reason or how

    def hear(self, env: int, command: int, stalled: float) -> None:
        if not self._exit_reason:
            self._progress, self._stalled = (env, command), stalled
            self._placed, self._heard_at = True, time.monotonic()

    def ask(self, request: bytes, take: Callable[[bytes], None]) -> None:
        """Send a request, unless the actor is of no more use. `pump` gives the reply to `take`."""
        try:
            if self._exit_reason:
                return
            _require_connection()
            if self.tcp:
                self.tcp.ask(request, take)
            else:
                self.calls.append((self._actor.exchange.remote(request), take))
        except Exception as error:
            self.lose(error)

    def pump(self) -> None:
        """Take in the replies that have arrived."""
        try:
            if self.tcp:
                self.tcp.pump()
            while self.calls and _finished([self.calls[0][0]], 0.0):
                _require_connection()
                reply = ray.get(self.calls[0][0], timeout=_FETCHING)
                self.calls.popleft()[1](reply)
        except Exception as error:
            self.lose(error)

    def _look_for_an_end(self) -> None:
        self.pump()
        is_silent = time.monotonic() - self._heard_at > 2 * self._heartbeat
        if self.tcp and is_silent and _finished([self._serving], 0.0):  # a dead node closes nothing
            self.lose(ConnectionError("Ray has found it dead"))
        if not self._placed and time.monotonic() - self._heard_at > PLACING:
            needs = cluster.described(self._placement.needs)
            self.end(f"found no node with {needs} free in {PLACING:g} s")

    def _connect(self) -> None:
        """Use TCP from now on, if we can connect. A firewall or Ray's client may prevent it."""
        if self._exit_reason or not self._placement.reachable or not is_allowed():
            return
        try:
            _require_connection()
            if invitation := ray.get(self._actor.listen.remote(), timeout=_FETCHING):
                serving = self._actor.serve.remote()
                self.tcp, self._serving = TcpChannel(invitation), serving
        except OSError:
            self._placement.reachable = False
        except Exception as error:
            self.lose(error)

    def lose(self, error: Exception) -> None:
        if self._node and not self._exit_reason:
            self._placement.suspects[self._node] = time.monotonic()
        self.end(f"lost its Ray actor ({' '.join(str(error).split())})")
        self._hang_up()

    def _hang_up(self) -> None:
        self.calls.clear()
        if self.tcp:
            self.tcp.close()
            self.tcp = None


class ActorChannel:
    """A `Channel` that adds actions to a step, and unpacks the results when they are received."""

    def __init__(self, transport: RayTransport, index: int) -> None:
        self.transport, self._index = transport, index
        self.expecting = False
        self.turn = 0
        self.asked_at = 0.0
        self.codec: BatchCodec | None = None
        self._moved: np.ndarray | None = None  # the envs that the command moves, if not all
        self.reply: bytes | None = None
        self._arrays_at = 0  # in `reply`
        self._command = wire.IDLE

    @property
    def ready(self) -> bool:
        if self.expecting and self.reply is None:
            self.transport.pump()
        return self.reply is not None

    @property
    def code(self) -> int | None:
        return REPLY.unpack_from(self.reply or b"")[0] if self.ready else None

    def send(self, code: int, payload: bytes = b"") -> None:
        arrays: Any = b""
        if self.codec:
            self._moved = wire.moved_envs(code, payload)
            if code == wire.STEP:
                arrays = self.codec.batch.actions.data
        self._command, self.expecting = code, True
        self._ask(code, payload, arrays)

    def receive(self) -> tuple[int, bytes]:
        if self.reply is None:
            raise RuntimeError("no message is waiting")
        code, *_, size = REPLY.unpack_from(self.reply)
        payload = self.reply[REPLY.size : REPLY.size + size]
        arrays = memoryview(self.reply)[self._arrays_at :]
        if self.codec and code != wire.FAILED:
            if self._moved is None:
                self.codec.unpack(arrays)
            else:
                self.codec.unpack_some(arrays, self._moved, self._command == wire.STEP)
        self.reply, self.expecting, self.turn = None, False, self.turn + 1
        return code, payload

    def _ask(self, code: int, payload: bytes, arrays: Any) -> None:
        self.asked_at = time.monotonic()
        header = REQUEST.pack(self._index, code, len(payload))
        self.transport.ask(b"".join([header, payload, arrays]), self._take)

    def _take(self, reply: bytes) -> None:
        code, env, command, stalled, size = REPLY.unpack_from(reply)
        self.transport.hear(env, command, stalled)
        end = self._arrays_at = REPLY.size + size
        if self._command == wire.PLAY:
            self._arrays_at = self._take_frames(memoryview(reply), end)
        if code == BUSY:
            self._ask(POLL, b"", b"")
        elif code == DEAD:
            self.transport.end(reply[REPLY.size : end].decode())
        else:
            self.reply = reply
            if self._command == wire.CLOSE:
                self.transport.end("was closed")

    def _take_frames(self, reply: memoryview, first: int) -> int:
        """Add to the tapes what `reply` has of them from `first` on. Returns where that ends."""
        tapes = self.transport.tapes
        start = first + len(tapes) * TAPE_NEWS.size
        for tape, (steps, size) in zip(
            tapes, TAPE_NEWS.iter_unpack(reply[first:start]), strict=True
        ):
            tape.extend(reply[start : start + size], steps)
            start += size
        return start


def _wait(transports: Collection[RayTransport], seconds: float) -> None:
    """Wait at most `seconds` for a reply from any of `transports`, and take in what has come."""
    connections = [transport.tcp for transport in transports if transport.tcp]
    calls = [transport.calls[0][0] for transport in transports if transport.calls]
    woken: set[TcpChannel] = set()
    if calls and not connections:
        _finished(calls, seconds)
    else:
        woken = wait_for_tcp(connections, min(seconds, 0.001) if calls else seconds)
    for transport in transports:
        if transport.calls or transport.tcp in woken:
            transport.pump()


def _require_connection() -> None:
    """Any call to Ray without a connection would start a cluster."""
    if not ray.is_initialized():
        raise ConnectionError("ray.shutdown() was called")


def _finished(calls: list[Any], seconds: float) -> bool:
    """Whether one of `calls` has ended, well or badly, within `seconds`."""
    try:
        _require_connection()
        return bool(ray.wait(calls, timeout=seconds, fetch_local=False)[0])
    except Exception:
        return True
