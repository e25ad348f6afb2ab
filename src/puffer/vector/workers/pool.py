"""A set of workers that fill one batch: their commands, and waits that cannot hang."""

import contextlib
import copy
import itertools
import math
import os
import time
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from puffer.core.engine import Infos
from puffer.errors import EnvError, Kind, UsageError
from puffer.vector.workers import wire
from puffer.vector.workers.restart import Attributes, RestartPolicy
from puffer.vector.workers.script import Script
from puffer.vector.workers.shards import Shard, Worker
from puffer.vector.workers.transport import Channel, TransportFactory, WorkerStatus

# In seconds.
CHECK_EVERY = 0.05  # how often a wait looks for dead and stuck workers
SLOW_COMMAND = 5.0  # what a constructor or a `call` may take beyond `timeout`
START_UP = 60.0  # the same, for starting the interpreter and importing the env's modules
OTHERS_FAILED = 1.0  # how long a wait for one worker goes on once another has failed
CLOSING = 3.0  # what `close` allows a worker in any one env

CHECKING_SHARE = 0.05  # the most of its time that `watch` takes, however many workers there are

_DOING = {
    wire.BUILD: "building",
    wire.ATTACH: "starting",
    wire.METHOD: "calling",
    wire.RESET: "resetting",
    wire.STEP: "stepping",
    wire.PLAY: "preparing a rollout of",
}


class WorkerPool:
    """Starts `workers`, and owns `transports` from then on. `seeds` has one for each env.

    `on_failure` is "raise" or "restart". If there is a `trace`, the first worker refuses to build
    unless a spare env reproduces it.
    """

    def __init__(
        self,
        transports: TransportFactory,
        on_failure: str,
        workers: list[Worker],
        seeds: np.ndarray,
        timeout: float | None,
        trace: list[int] | None = None,
    ) -> None:
        self.workers = workers
        self.shards = [shard for worker in workers for shard in worker.shards]
        self.restarts: RestartPolicy | None = None
        self._transports, self._timeout, self._trace = transports, timeout, trace
        self._patience = min(CHECK_EVERY, (timeout or math.inf) / 4)
        self._checked_at = 0.0
        self._pid = os.getpid()
        self._closed, self.is_compiled = False, True
        try:
            self._registry = wire.pack_registry()
            self.structure, *_ = structures = self._build(workers, seeds)
            self._require_same(self.shards, structures)
            self.batch = transports.allocate(self.structure.spec, len(seeds))
            self._attach(workers)
            if on_failure == "restart":
                self.restarts = RestartPolicy(self.batch, self.shards, seeds, self._respawn)
        except BaseException:
            self.close()
            raise

    def submit(self, shards: list[Shard], hold: np.ndarray | None = None) -> None:
        """Start a step of `shards`. `hold` has an entry for each of the pool's envs."""
        for shard in shards:
            if self.restarts:
                self.restarts.step(shard, shard.of(hold))
            elif hold is None:
                shard.channel.send(wire.STEP)
            else:
                shard.channel.send(wire.STEP, wire.pack_step(shard.of(hold)))

    def wait(self, shards: list[Shard]) -> Infos:
        """Wait for the steps or resets of `shards`."""
        infos: Infos = []
        for shard in shards:
            code, payload = self._receive(shard)
            own = wire.unpack_reply(code, payload) or [] if payload else []
            infos += self.restarts.conclude(shard, own) if self.restarts else own
        return infos

    def reset(self, seeds: np.ndarray | None, options: Any, mask: np.ndarray | None) -> Infos:
        """Drop the results of any steps in flight, and reset the envs in `mask`."""
        self._settle()
        for shard in self.shards:
            arguments = shard.of(seeds), options, shard.of(mask)
            if self.restarts:
                self.restarts.reset(shard, *arguments)
            else:
                shard.channel.send(wire.RESET, wire.pack_reset(*arguments))
        return self.wait(self.shards)

    def wait_for_any(self, shards: list[Shard]) -> None:
        """Return when one of `shards` is ready, or soon anyway."""
        self._transports.wait([shard.channel for shard in shards], self._patience)

    def begin_rollouts(self) -> list[Worker]:
        """The workers, in the order in which to start their rollouts."""
        order = self._transports.begin_rollouts([worker.transport for worker in self.workers])
        return [self.workers[index] for index in order]

    def start_rollout(
        self, shard: Shard, send: Callable[[bool], None], has_stepped: Callable[[], bool]
    ) -> None:
        """`send` sends PLAY, now and after each restart. It is told if the envs are new ones."""
        if self.restarts:
            self.restarts.play(shard, send, has_stepped)
        else:
            send(False)

    def wait_for_rollouts(self, shards: list[Shard]) -> list[Shard]:
        """Those of `shards` that have replied to PLAY, as soon as one has, or none before long."""
        if kept := [shard for shard in shards if shard.reply]:
            return kept
        transports = [shard.worker.transport for shard in shards]
        replied = self._transports.wait_for_rollouts(transports, self._patience)
        if not any(replied):
            self.watch(shards[0].channel)
        return list(itertools.compress(shards, replied))

    def take_rollout(self, shard: Shard) -> Any:
        """The reply that it has given, or None if it failed and has been sent PLAY again."""
        reply, shard.reply = shard.reply or shard.channel.receive(), None
        value = wire.unpack_reply(*reply)
        if reply[0] == wire.FAILED:
            self._on_failure(shard.worker, value)
            return None
        if self.restarts:
            self.restarts.conclude(shard, [])
        return value

    def stop_rollouts(self) -> None:
        """Have the workers leave their rollouts after the step in progress. It does not wait."""
        if self.restarts:
            self.restarts.abandon()
        for worker in self.workers:
            is_playing = worker.shards[0].channel.expecting and not worker.failure
            if is_playing and not worker.control.expecting and not self._closed:
                worker.control.send(wire.STOP)

    def watch(self, awaited: Channel | None = None) -> None:
        """Look for dead and stuck workers now and then, for a caller that need not wait."""
        if time.monotonic() - self._checked_at > self._patience:
            cpu = time.thread_time()  # and not the clock, since a restart waits for long
            self._check(awaited)
            self._checked_at += (time.thread_time() - cpu) / CHECKING_SHARE

    def require_alive(self) -> None:
        """Raise the failure of a worker that has ended, unless it will be replaced."""
        for worker in self.workers:
            if worker.failure and not self.restarts:
                raise copy.copy(worker.failure)

    def method(self, method: str, indices: list[int], args: tuple, kwargs: dict) -> list[Any]:
        """Run a method of EnvGroup on each env in `indices`, after any steps in flight."""
        if self.restarts:
            for worker in self.workers:
                worker.transport.probe()
            self._check()
        requests = {}
        for worker in self.workers:
            if own := [index for index in indices if index in worker.envs]:
                if worker.failure:
                    self._on_failure(worker, worker.failure)
                requests[worker] = wire.pack_method(method, own, args, kwargs)
        replies = self._ask(wire.METHOD, requests)
        if self.restarts and method == "set_attr":
            self.restarts.remember(indices, *args)
        results = {worker: iter(reply) for worker, reply in zip(requests, replies, strict=True)}
        return [
            next(next(found for worker, found in results.items() if index in worker.envs))
            for index in indices
        ]

    def close(self) -> None:
        """Have each env closed, then end the workers, whatever state they are in."""
        if self._closed or os.getpid() != self._pid:  # a fork of the parent owns no workers
            return
        self._closed = True
        started = [worker for worker in self.workers if hasattr(worker, "control")]
        with contextlib.ExitStack() as stack:
            stack.callback(self._transports.close)
            for worker in started:
                stack.callback(worker.transport.close)
            replies = _dismiss(started)
        for reply in replies:
            wire.unpack_reply(*reply)

    def _build(self, workers: list[Worker], seeds: np.ndarray) -> list[Any]:
        """Give each of `workers` a new process with new envs. Returns each shard's structure."""
        requests, script = {}, Script.current()
        for worker in workers:
            shards = [shard.envs for shard in worker.shards]
            worker.connect(self._transports.open(worker.index, shards))
            own_seeds = seeds[worker.envs.start : worker.envs.stop]
            trace = None if worker.index else self._trace
            request = (script, self._registry, worker.creators, shards, own_seeds, trace)
            requests[worker] = wire.pack_command(request)
        replies = self._ask(wire.BUILD, requests)
        self.is_compiled &= all(is_compiled for _, is_compiled in replies)
        return [structure for structures, _ in replies for structure in structures]

    def _require_same(self, shards: list[Shard], structures: list[Any]) -> None:
        for shard, structure in zip(shards, structures, strict=True):
            self.structure.require_same(structure, 0, shard.envs.start)

    def _attach(self, workers: list[Worker]) -> None:
        for worker in workers:
            worker.transport.attach(self.batch)
        for worker in workers:
            self._answer(worker.control, workers)

    def _respawn(self, worker: Worker, seeds: np.ndarray, attributes: Attributes) -> list[Infos]:
        """Give `worker` a new process, whose envs get `attributes` and are then reset."""
        worker.transport.close()
        self._require_same(worker.shards, self._build([worker], seeds))
        self._attach([worker])
        for (env, name), value in attributes.items():
            self._ask(wire.METHOD, {worker: wire.pack_method("set_attr", [env], (name, value), {})})
        infos = []
        for shard in worker.shards:
            shard.channel.send(wire.RESET, wire.pack_reset(shard.of(seeds), None, None))
            infos.append(self._answer(shard.channel, [worker]) or [])
        return infos

    def _receive(self, shard: Shard) -> tuple[int, bytes]:
        """The shard's next good reply. A restart on the way gives the shard a new channel."""
        while shard.reply is None:
            if not self._transports.wait([shard.channel], self._patience):
                self._check(shard.channel)
                continue
            reply = shard.channel.receive()
            if reply[0] != wire.FAILED:
                return reply
            self._on_failure(shard.worker, wire.unpack_reply(*reply))
        reply, shard.reply = shard.reply, None
        return reply

    def _settle(self) -> None:
        """Wait out every command that is in flight, and discard the replies."""
        if self.restarts:
            self.restarts.abandon()
        for shard in self.shards:
            shard.reply = None
        for worker in self.workers:
            if worker.failure:
                self._on_failure(worker, worker.failure)
            while owed := [channel for channel in worker.transport.channels if channel.expecting]:
                if self._transports.wait(owed[:1], self._patience):
                    wire.discard_reply(*owed[0].receive())
                elif error := self._diagnose(worker, worker.transport.status()):
                    self._on_failure(worker, error)

    def _ask(self, command: int, requests: dict[Worker, bytes]) -> list[Any]:
        """Give workers a command each, and return their answers or raise the first error."""
        for worker, request in requests.items():
            if worker.control.expecting:  # left over from an error or a Ctrl-C
                self._await(worker.control, [worker])
                wire.discard_reply(*worker.control.receive())
            worker.control.send(command, request)
        return [self._answer(worker.control, list(requests)) for worker in requests]

    def _answer(self, channel: Channel, watched: list[Worker]) -> Any:
        code, payload = self._await(channel, watched).receive()
        value = wire.unpack_reply(code, payload)
        if code == wire.FAILED:
            raise value
        return value

    def _await(self, channel: Channel, watched: list[Worker]) -> Channel:
        """Wait for `channel`, or return that of one of `watched` whose constructors have failed."""
        since = time.monotonic()
        while not self._transports.wait([channel], self._patience):
            for worker in watched:
                if error := self._diagnose(worker, worker.transport.status()):
                    raise copy.copy(error)
                unbuilt = worker.control.turn == 0 and worker.control.code == wire.FAILED
                if unbuilt and time.monotonic() - since > SLOW_COMMAND:
                    return worker.control
        return channel

    def _check(self, awaited: Channel | None = None) -> None:
        if self._closed or (awaited and not awaited.expecting):
            raise UsageError("the envs were used or closed by another thread during this call")
        self._checked_at, stalled = time.monotonic(), 0.0
        for worker in self.workers:
            status = worker.transport.status()
            if error := worker.failure or self._diagnose(worker, status):
                self._on_failure(worker, error)
            else:
                stalled = max(stalled, status.stalled)
        # An error is reported in its turn, unless the turn is held up by an env that may be hung.
        if stalled > OTHERS_FAILED:
            for shard in self.shards:
                if shard.channel.code == wire.FAILED:
                    self._on_failure(shard.worker, wire.unpack_reply(*shard.channel.receive()))

    def _diagnose(self, worker: Worker, status: WorkerStatus) -> EnvError | None:
        """If the worker is dead or out of time: end what is left of it, and set its `failure`."""
        what, env, command, stalled = status
        kind: Kind = "died"
        is_built = worker.control.turn > 0
        if what is None and self._timeout is not None:
            allowed = self._timeout
            is_asked = worker.control.expecting or command == wire.PLAY
            if is_asked and command not in (wire.STEP, wire.RESET):
                starting = command == wire.IDLE or env == wire.NO_ENV
                allowed += START_UP if starting and not is_built else SLOW_COMMAND
            if stalled > allowed:
                what = f"timed out after {allowed:g} s (timeout={self._timeout:g})"
                kind = "timed_out"
        if what is None:
            return None
        worker.transport.kill()
        culprit = env if command in _DOING and env != wire.NO_ENV else None
        if command in _DOING:
            whom = "its envs" if culprit is None else f"env {culprit}"
            what += f" while {_DOING[command]} {whom}"
        elif not is_built:
            what += " while starting"
        phase = wire.PHASES.get(command)
        worker.failure = EnvError(f"{worker} {what}", env=culprit, phase=phase, kind=kind)
        return worker.failure

    def _on_failure(self, worker: Worker, error: Exception) -> None:
        if not self.restarts:
            raise copy.copy(error)  # a stored one would keep its traceback, and so the envs, alive
        self.restarts.recover(worker, error)


def _dismiss(workers: Sequence[Worker]) -> list[tuple[int, bytes]]:
    """Tell each worker to close, and wait while it makes progress. Returns their last replies."""
    told: set[Worker] = set()
    replies = []
    deadlines: dict[Worker, float] = {}  # for exiting, once the envs are closed

    def is_worth_waiting_for(worker: Worker) -> bool:
        status = worker.transport.status()
        return (
            (status.exit_reason is None or worker.control.ready)
            and status.stalled < CLOSING
            and time.monotonic() < deadlines.get(worker, math.inf)
        )

    while workers:
        for worker in workers:
            if worker.control.ready:
                reply = worker.control.receive()
                if worker in told:
                    replies.append(reply)
                    deadlines[worker] = time.monotonic() + CLOSING
                else:
                    wire.discard_reply(*reply)
            if not worker.control.expecting and worker not in told:
                worker.control.send(wire.CLOSE)
                told.add(worker)
        time.sleep(0.002)
        workers = list(filter(is_worth_waiting_for, workers))
    return replies
