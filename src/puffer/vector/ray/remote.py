"""The driver's handle on a worker behind a Ray actor. A crew uses it as it would a `Process`."""

import contextlib
import functools
import os
import pickle
import sys
import time
from collections import deque
from collections.abc import Callable, Collection
from typing import Any

import numpy as np
import ray
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from puffer.batch import Batch
from puffer.vector import wire
from puffer.vector.ray import cluster, link
from puffer.vector.ray.parcel import Parcel
from puffer.vector.ray.relay import BUSY, DEAD, POLL, REPLY, REQUEST, Relay

# In seconds.
PLACING = 60.0  # for the cluster to find room for an actor and start it
LATENESS = 5.0  # how late a heartbeat may be before the silence counts against `timeout`
_FETCHING = 60.0  # for a reply that is known to exist to reach this node
_DYING = 2.0  # how long `release` waits for an actor to be gone


@functools.cache
def _actor_class() -> Any:
    # Task events are for Ray's dashboard, and would cost time and memory on every step.
    return ray.remote(enable_task_events=False)(Relay)  # type: ignore[call-overload]


class RemoteProcess:
    """Requests go as calls of the actor until the envs are built, and then by a `link`."""

    def __init__(
        self, index: int, parts: list[range], heartbeat: float, placement: cluster.Placement
    ) -> None:
        self._parts, self._placement = parts, placement
        self.every_line = [RemoteLine(self, line) for line in range(len(parts) + 1)]
        *self.lines, self.control = self.every_line
        self.progress = (wire.NO_ENV, wire.IDLE)
        self._ending: str | None = None
        self._stalled = 0.0
        self._placed = False
        self._heard_at = time.monotonic()
        self._actor: Any = None
        self.calls: deque[tuple[Any, Callable[[bytes], None]]] = deque()  # and who takes each reply
        self.link: link.Link | None = None
        self._serving: Any = None  # the call in which the actor serves the link
        self._node: str | None = None  # the one that was asked for
        if ray.is_initialized():  # if not, `ask` says so
            path = [os.path.abspath(entry) for entry in sys.path if isinstance(entry, str)]
            options = cluster.actor_options(placement.needs) if placement.reserves else {}
            self._node = placement.node_for(index)
            if self._node:  # if none has room, one may yet join
                options["scheduling_strategy"] = NodeAffinitySchedulingStrategy(
                    self._node, soft=True, _spill_on_unavailable=True
                )
            self._actor = _actor_class().options(**options).remote(parts, heartbeat, path)

    def attach(self, batch: Batch) -> None:
        """Have each line read actions from its rows of `batch`, and write results there."""
        self.control.layout = pickle.dumps((batch.spec, len(batch.envs)))
        for line, envs in zip(self.lines, self._parts, strict=True):
            line.parcel = Parcel(batch.select(envs.start, envs.stop))
        self._connect()

    def stalled_for(self) -> float:
        """As the actor last said, or for as long as it has been silent without excuse."""
        asked = [line.asked_at for line in self.every_line if line.expecting and not line.ready]
        if not asked:
            return 0.0
        return max(self._stalled, time.monotonic() - max(min(asked), self._heard_at) - LATENESS)

    def fate(self) -> str | None:
        self.pump()
        if self.link and _finished([self._serving], 0.0):  # a dead node closes no connection
            self.lose(ConnectionError("Ray has found it dead"))
        if not self._placed and time.monotonic() - self._heard_at > PLACING:
            needs = cluster.described(self._placement.needs)
            self.end(f"found no node with {needs} free in {PLACING:g} s")
        return self._ending

    def probe(self) -> None:
        """Find out now, for `fate`, whether an idle worker lives."""
        if any(line.expecting for line in self.every_line):
            return
        answers: list[bytes] = []

        def take(fate: bytes) -> None:
            answers.append(fate)
            if fate:
                self.end(fate.decode())

        self.ask(b"", take)
        deadline = time.monotonic() + LATENESS
        while not answers and not self._ending and time.monotonic() < deadline:
            wait([self], LATENESS)

    def kill(self) -> None:
        """End the actor, and with it the worker. Replies that have arrived stay readable."""
        self.fate()
        self.end("was killed")
        self._hang_up()
        with contextlib.suppress(Exception):
            if ray.is_initialized():
                ray.kill(self._actor)

    def release(self) -> None:
        self.kill()
        actor, self._actor, deadline = self._actor, None, time.monotonic() + _DYING
        with contextlib.suppress(Exception):  # which is the sign that it has gone
            while ray.is_initialized() and time.monotonic() < deadline:
                ray.get(actor.__ray_ready__.remote(), timeout=_DYING)

    def end(self, how: str) -> None:
        self._ending = self._ending or how

    def hear(self, env: int, command: int, stalled: float) -> None:
        if not self._ending:
            self.progress, self._stalled = (env, command), stalled
            self._placed, self._heard_at = True, time.monotonic()

    def ask(self, request: bytes, take: Callable[[bytes], None]) -> None:
        """Send a request, unless the actor is of no more use. `pump` gives the reply to `take`."""
        try:
            if self._ending:
                return
            _require_connection()
            if self.link:
                self.link.ask(request, take)
            else:
                self.calls.append((self._actor.exchange.remote(request), take))
        except Exception as error:
            self.lose(error)

    def pump(self) -> None:
        """Take in the replies that have arrived."""
        try:
            if self.link:
                self.link.pump()
            while self.calls and _finished([self.calls[0][0]], 0.0):
                _require_connection()
                reply = ray.get(self.calls[0][0], timeout=_FETCHING)
                self.calls.popleft()[1](reply)
        except Exception as error:
            self.lose(error)

    def _connect(self) -> None:
        """From now on use a link, if one can be made. A firewall or Ray's client may prevent it."""
        if self._ending or not self._placement.reachable or not link.is_allowed():
            return
        try:
            _require_connection()
            if invitation := ray.get(self._actor.listen.remote(), timeout=_FETCHING):
                serving = self._actor.serve.remote()
                self.link, self._serving = link.Link(invitation), serving
        except OSError:
            self._placement.reachable = False
        except Exception as error:
            self.lose(error)

    def lose(self, error: Exception) -> None:
        if self._node and not self._ending:
            self._placement.suspects[self._node] = time.monotonic()
        self.end(f"lost its Ray actor ({' '.join(str(error).split())})")
        self._hang_up()

    def _hang_up(self) -> None:
        self.calls.clear()
        if self.link:
            self.link.close()
            self.link = None


class RemoteLine:
    """As `Line`. It adds actions to a step, and unpacks the results when they are received."""

    def __init__(self, process: RemoteProcess, index: int) -> None:
        self.process, self._index = process, index
        self.expecting = False
        self.turn = 0
        self.asked_at = 0.0
        self.layout = b""
        self.parcel: Parcel | None = None
        self.moved: np.ndarray | None = None  # the envs that the command moves, if not all
        self.reply: bytes | None = None
        self._command = wire.IDLE

    @property
    def ready(self) -> bool:
        if self.expecting and self.reply is None:
            self.process.pump()
        return self.reply is not None

    @property
    def code(self) -> int | None:
        return REPLY.unpack_from(self.reply or b"")[0] if self.ready else None

    def send(self, code: int, payload: bytes = b"") -> None:
        arrays: Any = self.layout if code == wire.ATTACH else b""
        if code == wire.STEP and self.parcel:
            arrays = self.parcel.batch.actions.data
            self.moved = ~np.frombuffer(payload, bool) if payload else None
        self._command, self.expecting = code, True
        self._ask(code, payload, arrays)

    def receive(self) -> tuple[int, bytes]:
        if self.reply is None:
            raise RuntimeError("no message is waiting")
        code, *_, size = REPLY.unpack_from(self.reply)
        end = REPLY.size + size
        payload, arrays = self.reply[REPLY.size : end], memoryview(self.reply)[end:]
        if self.parcel and code != wire.FAILED:
            if self.moved is None:
                self.parcel.unpack(arrays)
            else:
                self.parcel.unpack_some(arrays, self.moved, self._command == wire.STEP)
        self.reply, self.expecting, self.turn = None, False, self.turn + 1
        return code, payload

    def _ask(self, code: int, payload: bytes, arrays: Any) -> None:
        self.asked_at = time.monotonic()
        header = REQUEST.pack(self._index, code, len(payload))
        self.process.ask(b"".join([header, payload, arrays]), self._take)

    def _take(self, reply: bytes) -> None:
        code, env, command, stalled, _ = REPLY.unpack_from(reply)
        self.process.hear(env, command, stalled)
        if code == BUSY:
            self._ask(POLL, b"", b"")
        elif code == DEAD:
            self.process.end(reply[REPLY.size :].decode())
        else:
            self.reply = reply
            if self._command == wire.CLOSE:
                self.process.end("was closed")


class RemoteBell:
    def wait(self, lines: list[RemoteLine], need: int, seconds: float) -> bool:
        """As `Bell.wait`."""
        deadline = time.monotonic() + seconds
        while sum(line.reply is not None for line in lines) < need:
            if (left := deadline - time.monotonic()) <= 0:
                return False
            wait({line.process for line in lines if line.reply is None}, left)
        return True


def wait(processes: Collection[RemoteProcess], seconds: float) -> None:
    """Wait at most `seconds` for a reply from any of `processes`, and take in what has come."""
    links = [process.link for process in processes if process.link]
    calls = [process.calls[0][0] for process in processes if process.calls]
    if calls and not links:
        _finished(calls, seconds)
    else:
        link.wait(links, min(seconds, 0.001) if calls else seconds)
    for process in processes:
        process.pump()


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
