"""The driver's handle on a worker behind a Ray actor. A crew uses it as it would a `Process`."""

import contextlib
import functools
import os
import pickle
import sys
import time
from typing import Any

import numpy as np
import ray
from ray.exceptions import GetTimeoutError
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from puffer.batch import Batch
from puffer.vector import cluster, wire
from puffer.vector.parcel import Parcel
from puffer.vector.relay import BUSY, DEAD, POLL, REPLY, REQUEST, Relay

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

    def stalled_for(self) -> float:
        """As the actor last said, or for as long as it has been silent without excuse."""
        asked = [line.asked_at for line in self.every_line if line.expecting and not line.ready]
        if not asked:
            return 0.0
        return max(self._stalled, time.monotonic() - max(min(asked), self._heard_at) - LATENESS)

    def fate(self) -> str | None:
        for line in self.every_line:
            line.poll()
        if not self._placed and time.monotonic() - self._heard_at > PLACING:
            needs = cluster.described(self._placement.needs)
            self.end(f"found no node with {needs} free in {PLACING:g} s")
        return self._ending

    def probe(self) -> None:
        """Find out now, for `fate`, whether an idle worker lives."""
        call = None if any(line.expecting for line in self.every_line) else self.ask(b"")
        try:
            if call is not None and (fate := ray.get(call, timeout=LATENESS)):
                self.end(fate.decode())
        except GetTimeoutError:
            pass
        except Exception as error:
            self.lose(error)

    def kill(self) -> None:
        """End the actor, and with it the worker. Replies that have arrived stay readable."""
        self.fate()
        self.end("was killed")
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

    def ask(self, request: bytes) -> Any:
        """Call the actor, unless it is of no more use."""
        try:
            _require_connection()
            return None if self._ending else self._actor.exchange.remote(request)
        except Exception as error:
            self.lose(error)
            return None

    def lose(self, error: Exception) -> None:
        if self._node and not self._ending:
            self._placement.suspects[self._node] = time.monotonic()
        self.end(f"lost its Ray actor ({' '.join(str(error).split())})")


class RemoteLine:
    """As `Line`. It adds actions to a step, and unpacks the results when they are received."""

    def __init__(self, process: RemoteProcess, index: int) -> None:
        self._process, self._index = process, index
        self.expecting = False
        self.turn = 0
        self.asked_at = 0.0
        self.layout = b""
        self.parcel: Parcel | None = None
        self.moved: np.ndarray | None = None  # the envs that the command moves, if not all
        self.call: Any = None  # the actor's call that is in flight
        self.reply: bytes | None = None
        self._command = wire.IDLE

    @property
    def ready(self) -> bool:
        self.poll()
        return self.reply is not None

    @property
    def code(self) -> int | None:
        self.poll()
        return None if self.reply is None else REPLY.unpack_from(self.reply)[0]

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

    def poll(self) -> None:
        if self.call is not None and _finished([self.call], 0.0):
            self.fetch(_FETCHING)

    def fetch(self, seconds: float) -> None:
        """Wait at most `seconds` for the call in flight, and take in what it says."""
        process = self._process
        try:
            _require_connection()
            reply = ray.get(self.call, timeout=seconds)
        except GetTimeoutError:
            return
        except Exception as error:
            self.call = None
            process.lose(error)
            return
        code, env, command, stalled, _ = REPLY.unpack_from(reply)
        process.hear(env, command, stalled)
        self.call = None
        if code == BUSY:
            self._ask(POLL, b"", b"")
        elif code == DEAD:
            process.end(reply[REPLY.size :].decode())
        else:
            self.reply = reply

    def _ask(self, code: int, payload: bytes, arrays: Any) -> None:
        self.asked_at = time.monotonic()
        header = REQUEST.pack(self._index, code, len(payload))
        self.call = self._process.ask(b"".join([header, payload, arrays]))


class RemoteBell:
    def wait(self, lines: list[RemoteLine], need: int, seconds: float) -> bool:
        """As `Bell.wait`, but it may give up early."""
        waiting = [line for line in lines if line.reply is None]
        if len(lines) - len(waiting) >= need:
            return True
        calling = [line for line in waiting if line.call is not None]
        if len(calling) == 1:
            calling[0].fetch(seconds)
        elif calling:
            _finished([line.call for line in calling], seconds)
            for line in calling:
                line.poll()
        else:
            time.sleep(seconds / 10)  # their workers are dead, as the caller is about to find
        return sum(line.reply is not None for line in lines) >= need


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
