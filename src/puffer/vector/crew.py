"""A set of workers that share one batch: who holds which envs, and waits that cannot hang."""

import contextlib
import itertools
import os
import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from puffer.base import Infos
from puffer.batch import Batch
from puffer.emulation.group import Creator
from puffer.emulation.structure import Options
from puffer.errors import EnvError, UsageError
from puffer.machine import require_memory, usable_cores
from puffer.vector import wire
from puffer.vector._sync import Line, Mapping
from puffer.vector.process import SPIN, Mailbox, Process, anonymous_file

# In seconds.
CHECK_EVERY = 0.05  # how often a wait looks for dead and stuck workers
SLOW_COMMAND = 5.0  # what a constructor or a `call` may take beyond `timeout`
START_UP = 60.0  # the same, for starting the interpreter and importing the env's modules
OTHERS_FAILED = 1.0  # how long a wait for one worker goes on once another has failed
CLOSING = 3.0  # what `close` allows a worker in any one env
PINNED_SPIN = 0.002  # the parent's spin, where it cannot crowd the workers onto one core

_DOING = {
    wire.BUILD: "building",
    wire.ATTACH: "starting",
    wire.METHOD: "calling",
    wire.RESET: "resetting",
    wire.STEP: "stepping",
}


@dataclass(eq=False)
class Worker:
    index: int
    envs: range
    recipe: bytes  # its creators and options, pickled
    parts: list["Part"] = field(default_factory=list)
    process: Process = field(init=False)
    failure: str | None = None  # why its process is of no more use

    def __str__(self) -> str:
        first, last = self.envs[0], self.envs[-1]
        return (
            f"worker {self.index} ({f'env {first}' if first == last else f'envs {first}-{last}'})"
        )


@dataclass(eq=False)
class Part:
    """Envs that are stepped by one command: all of a worker's, or those in one cell."""

    envs: range
    worker: Worker
    line: Line = field(init=False)
    reply: tuple[int, bytes] | None = None  # one that has outlived the process that made it

    def of(self, values: np.ndarray | None) -> np.ndarray | None:
        """Its entries of an array with one for each env."""
        return None if values is None else values[self.envs.start : self.envs.stop]

    @property
    def ready(self) -> bool:
        return self.reply is not None or self.line.ready


class Crew:
    """Spreads envs evenly over workers. No part crosses a multiple of `cell` envs.

    If there is an `opening`, the first worker refuses to build unless a spare env reproduces it.
    """

    def __init__(
        self,
        creators: Sequence[Creator],
        options: Options | None,
        seeds: np.ndarray,
        num_workers: int,
        cell: int,
        timeout: float | None,
        opening: list[int] | None = None,
    ) -> None:
        count = len(creators)
        edges = [-(-count * index // num_workers) for index in range(num_workers + 1)]
        self.workers = [
            Worker(index, range(start, stop), _pack_recipe(creators[start:stop], options))
            for index, (start, stop) in enumerate(itertools.pairwise(edges))
        ]
        for worker in self.workers:
            start, stop = worker.envs.start, worker.envs.stop
            cuts = [start, *range(start - start % cell + cell, stop, cell), stop]
            worker.parts = [Part(range(*ends), worker) for ends in itertools.pairwise(cuts)]
        self.parts = [part for worker in self.workers for part in worker.parts]
        self._cores = _cores_to_pin(num_workers) if cell == count else []
        self._timeout, self._opening = timeout, opening
        self._patience = min(CHECK_EVERY, (timeout or np.inf) / 4)
        self._checked_at = 0.0
        self._registry = wire.pack_registry()
        self._pid = os.getpid()
        self._closed = False
        self._owner = contextlib.ExitStack()
        try:
            self._mailbox = Mailbox.create(0, self._owner)
            self._bell = self._mailbox.bell(PINNED_SPIN if self._cores else SPIN)
            self._slab_fd = anonymous_file(0, self._owner)
            self._start(seeds)
        except BaseException:
            self.close()
            raise

    def step(self, part: Part, hold: np.ndarray | None) -> None:
        """Start a step. `hold` has an entry for each of the part's envs."""
        part.line.send(wire.STEP, b"" if hold is None else hold.tobytes())

    def reset(self, part: Part, seeds: Any, options: Any, mask: np.ndarray | None) -> None:
        """Start a reset. `seeds` and `mask` have an entry for each of the part's envs."""
        part.line.send(wire.RESET, _pack("the options of reset", (seeds, options, mask)))

    def finish(self, part: Part) -> Infos:
        """Wait for the part's step or reset."""
        while part.reply is None:
            if not self._bell.wait([part.line], 1, self._patience):
                self._check(part.line)
                continue
            code, payload = part.line.receive()
            if code != wire.FAILED:
                return wire.unpack_reply(code, payload) or [] if payload else []
            self._on_failure(part.worker, wire.unpack_reply(code, payload))
        reply, part.reply = part.reply, None
        return wire.unpack_reply(*reply) or []

    def wait_for_any(self, parts: list[Part]) -> None:
        """Return when one of `parts` is ready, or soon anyway."""
        self._bell.wait([part.line for part in parts], 1, self._patience)

    def watch(self) -> None:
        """Look for dead and stuck workers now and then, for a caller that need not wait."""
        if time.monotonic() - self._checked_at > self._patience:
            self._check()

    def settle(self) -> None:
        """Wait out every command that is in flight, and discard the replies."""
        for part in self.parts:
            part.reply = None
        for worker in self.workers:
            if worker.failure:
                self._on_failure(worker, EnvError(worker.failure))
            while lines := [line for line in worker.process.every_line if line.expecting]:
                if self._bell.wait(lines[:1], 1, self._patience):
                    lines[0].receive()
                elif error := self._diagnose(worker):
                    self._on_failure(worker, error)

    def method(self, method: str, indices: list[int], args: tuple, kwargs: dict) -> list[Any]:
        """Run a method of EnvGroup on each env in `indices`, after any steps in flight."""
        requests = {}
        for worker in self.workers:
            if own := [index for index in indices if index in worker.envs]:
                if worker.failure:
                    self._on_failure(worker, EnvError(worker.failure))
                requests[worker] = _pack(f"the arguments of {method}", (method, own, args, kwargs))
        replies = self._ask(wire.METHOD, requests)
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
        processes = [worker.process for worker in self.workers if hasattr(worker, "process")]
        with self._owner:
            for process in processes:
                self._owner.callback(process.release)
            replies = _dismiss(processes)
        for reply in replies:
            wire.unpack_reply(*reply)

    def _start(self, seeds: np.ndarray) -> None:
        self.structure, *_ = structures = self._build(self.workers, seeds)
        for part, structure in zip(self.parts, structures, strict=True):
            self.structure.require_same(structure, 0, part.envs.start)
        nbytes = Batch.nbytes(self.structure.spec, len(seeds))
        require_memory(nbytes, f"{len(seeds):,} envs")
        os.ftruncate(self._slab_fd, nbytes)
        self.batch = Batch(self.structure.spec, len(seeds), Mapping(self._slab_fd, nbytes))
        self._attach(self.workers)

    def _build(self, workers: list[Worker], seeds: np.ndarray) -> list[Any]:
        """Give each of `workers` a new process with new envs, and return each part's structure."""
        requests = {}
        for worker in workers:
            worker.process = self._spawn(worker)
            for part, line in zip(worker.parts, worker.process.lines, strict=True):
                part.line = line
            cuts = [part.envs for part in worker.parts]
            own_seeds = seeds[worker.envs.start : worker.envs.stop]
            opening = None if worker.index else self._opening
            request = (self._registry, worker.recipe, cuts, own_seeds, opening)
            requests[worker] = wire.pack_command(request)
        return [structure for reply in self._ask(wire.BUILD, requests) for structure in reply]

    def _spawn(self, worker: Worker) -> Process:
        has_core = len(self.workers) <= usable_cores()
        return Process(len(worker.parts), self._mailbox, self._slab_fd, has_core)

    def _attach(self, workers: list[Worker]) -> None:
        self._ask(wire.ATTACH, dict.fromkeys(workers, wire.pack_command((len(self.batch.envs),))))
        for worker in workers if self._cores else []:
            worker.process.pin(self._cores[worker.index % len(self._cores)])

    def _ask(self, command: int, requests: dict[Worker, bytes]) -> list[Any]:
        """Give workers a command each, and return their answers or raise the first error."""
        for worker, request in requests.items():
            if worker.process.control.expecting:  # left over from an error or a Ctrl-C
                self._await(worker.process.control, [worker])
                worker.process.control.receive()
            worker.process.control.send(command, request)
        return [self._answer(worker.process.control, list(requests)) for worker in requests]

    def _answer(self, line: Line, watched: list[Worker]) -> Any:
        code, payload = self._await(line, watched).receive()
        value = wire.unpack_reply(code, payload)
        if code == wire.FAILED:
            raise value
        return value

    def _await(self, line: Line, watched: list[Worker]) -> Line:
        """Wait for `line`, or return another of `watched` whose constructors have failed."""
        since = time.monotonic()
        while not self._bell.wait([line], 1, self._patience):
            for worker in watched:
                if error := self._diagnose(worker):
                    raise error
                control = worker.process.control
                building = control.turn == 0 and control.code == wire.FAILED
                if building and time.monotonic() - since > SLOW_COMMAND:
                    return control
        return line

    def _check(self, awaited: Line | None = None) -> None:
        if self._closed or (awaited and not awaited.expecting):
            raise UsageError("the envs were used or closed by another thread during this call")
        self._checked_at = time.monotonic()
        for worker in self.workers:
            if error := EnvError(worker.failure) if worker.failure else self._diagnose(worker):
                self._on_failure(worker, error)
        # An error is reported in its turn, unless the turn is held up by an env that may be hung.
        if any(worker.process.stalled_for() > OTHERS_FAILED for worker in self.workers):
            for part in self.parts:
                if part.line.code == wire.FAILED:
                    self._on_failure(part.worker, wire.unpack_reply(*part.line.receive()))

    def _diagnose(self, worker: Worker) -> EnvError | None:
        """If the worker is dead or out of time: end what is left of it, and say what happened."""
        process = worker.process
        what = process.fate()
        env, command = process.progress
        if what is None and self._timeout is not None:
            allowed = self._timeout
            if process.control.expecting and command not in (wire.STEP, wire.RESET):
                starting = command == wire.IDLE or env == wire.NO_ENV
                allowed += START_UP if starting and not process.control.turn else SLOW_COMMAND
            if process.stalled_for() > allowed:
                what = f"timed out after {allowed:g} s (timeout={self._timeout:g})"
        if what is None:
            return None
        process.kill()
        if command in _DOING:
            what += f" while {_DOING[command]} {'its envs' if env == wire.NO_ENV else f'env {env}'}"
        elif not process.control.turn:
            what += " while starting"
        worker.failure = f"{worker} {what}"
        return EnvError(worker.failure)

    def _on_failure(self, worker: Worker, error: Exception) -> None:
        raise error


def _cores_to_pin(num_workers: int) -> list[int]:
    """The cores, if workers that step together would fill them all evenly; otherwise none.

    The scheduler counts a spinning parent as load, and may leave two workers on one core. With
    every core taken, pinning keeps no worker from an idle one.
    """
    cores = sorted(os.sched_getaffinity(0)) if hasattr(os, "sched_setaffinity") else []
    return cores if len(cores) == usable_cores() and num_workers % len(cores) == 0 else []


def _pack(what: str, value: Any) -> bytes:
    try:
        return wire.pack_command(value)
    except Exception as error:
        raise TypeError(f"{what} cannot be pickled to reach the workers: {error}") from error


def _pack_recipe(creators: Sequence[Creator], options: Options | None) -> bytes:
    try:
        return wire.pack_command((list(creators), options))
    except Exception as error:
        raise TypeError(
            f"the env's creator cannot be pickled to reach the workers: {error}. Have the creator "
            'make that object itself, or use backend="serial"'
        ) from error


def _dismiss(processes: list[Process]) -> list[tuple[int, bytes]]:
    """Tell each process to close, and wait while it makes progress. Returns their last replies."""
    told: set[Process] = set()
    replies = []
    deadlines: dict[Process, float] = {}  # for exiting, once the envs are closed
    while processes:
        for process in processes:
            control = process.control
            if control.ready:
                reply = control.receive()
                if process in told:
                    replies.append(reply)
                    deadlines[process] = time.monotonic() + CLOSING
            if not control.expecting and process not in told:
                control.send(wire.CLOSE)
                told.add(process)
        time.sleep(0.002)
        processes = [
            process
            for process in processes
            if (process.fate() is None or process.control.ready)
            and process.stalled_for() < CLOSING
            and time.monotonic() < deadlines.get(process, np.inf)
        ]
    return replies
