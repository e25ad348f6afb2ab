"""The transport to workers on this machine, whose envs write straight into the batch."""

import contextlib
import os
import time
from collections.abc import Sequence

from puffer.core.batch import Batch, Spec
from puffer.core.tape import Tape, erased, memory_for, tapes_in
from puffer.util import streams
from puffer.util.machine import require_memory, usable_cores
from puffer.util.spawn import spawn
from puffer.vector.workers import wire, worker
from puffer.vector.workers._sync import Mapping, current_core
from puffer.vector.workers.balancing import CoreBalancer
from puffer.vector.workers.control_block import SPIN, ControlBlock, anonymous_file
from puffer.vector.workers.transport import WorkerStatus

PINNED_SPIN = 0.002  # seconds: the parent's spin, where it cannot crowd the workers onto one core

_ONE_THREAD = dict.fromkeys(
    ["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"], "1"
)


class SharedMemoryTransports:
    """A `TransportFactory` that holds the slab, and the notifier by which workers wake us.

    A wait spins for `spin` seconds before it sleeps. Workers take turns at being pinned to each of
    `cores`. With `has_cores`, there is one for each worker, so they can afford to spin for longer.
    """

    def __init__(self, spin: float, cores: list[int], has_cores: bool) -> None:
        self._cores, self._has_cores, self._balancer = cores, has_cores, CoreBalancer()
        streams.fill_closed()
        with contextlib.ExitStack() as owner:
            self._block = ControlBlock.create(0, owner)
            self.wait = self._block.notifier(spin).wait
            self._sleep = self._block.notifier(0).wait
            self._slab_fd = anonymous_file(0, owner)
            self._owner = owner.pop_all()

    def open(self, index: int, shards: list[range]) -> "SharedMemoryTransport":
        core = self._cores[index % len(self._cores)] if self._cores else None
        return SharedMemoryTransport(len(shards), self._block, self._slab_fd, self._has_cores, core)

    def begin_rollouts(self, transports: list["SharedMemoryTransport"]) -> Sequence[int]:
        """A worker on our own core comes last, as it may take the core as soon as it is woken."""
        self._balancer.begin(transports)
        here = current_core()
        return sorted(range(len(transports)), key=lambda index: transports[index].core == here)

    def wait_for_rollouts(
        self, transports: list["SharedMemoryTransport"], seconds: float
    ) -> list[bool]:
        if self._cores:
            seconds = min(seconds, self._balancer.look(transports))
        channels = [transport.channels[0] for transport in transports]
        self._sleep(channels, seconds)  # a spin would slow a worker
        return [channel.ready for channel in channels]

    def allocate(self, spec: Spec, num_envs: int) -> Batch:
        require_memory(Batch.nbytes(spec, num_envs), f"{num_envs:,} envs")
        return self.map(spec, num_envs)

    def map(self, spec: Spec, num_envs: int) -> Batch:
        """As `allocate`, with no check for room: only the rows that are written take memory."""
        nbytes = Batch.nbytes(spec, num_envs)
        os.ftruncate(self._slab_fd, nbytes)
        return Batch(spec, num_envs, Mapping(self._slab_fd, nbytes))

    def close(self) -> None:
        self._owner.close()


class SharedMemoryTransport:
    """A `Transport` to a child of this process."""

    def __init__(
        self, shards: int, parent: ControlBlock, slab_fd: int, has_core: bool, core: int | None
    ) -> None:
        with contextlib.ExitStack() as owner:
            self._block = own = ControlBlock.create(shards + 1, owner)
            self.channels = own.channels(own.notifier(), is_parent=True)
            self._progress = own.progress()
            arguments = vars(own), vars(parent), slab_fd, has_core, core
            fds = [slab_fd, own.fd, *own.pipe, parent.fd, *parent.pipe]
            self.child = spawn(worker.main, *arguments, fds=fds, env=os.environ | _ONE_THREAD)
            owner.callback(self.child.kill)
            self._owner = owner.pop_all()
        self._state: object = None
        self._state_since = 0.0
        self.tapes: list[Tape] = []
        self.core, self._parent = core, parent

    @property
    def steps(self) -> int:
        return sum(tape.steps for tape in self.tapes)

    def move_to(self, core: int | None) -> None:
        """Pin it to a core, or with None let it have any of ours."""
        if not self.child.exit_reason():  # else its id may be another's
            self.core = core
            with contextlib.suppress(OSError):
                os.sched_setaffinity(
                    self.child.pid, os.sched_getaffinity(0) if core is None else {core}
                )

    def allow_spinning(self, is_allowed: bool) -> None:
        """In its waits, and in ours."""
        for block in (self._block, self._parent):
            block.notifier().allow_spinning(is_allowed)

    def attach(self, batch: Batch) -> None:
        self.channels[-1].send(wire.ATTACH, wire.pack_attach(batch))

    def blank_tapes(self, rooms: list[int]) -> list[Tape]:
        if rooms != [len(tape.room) for tape in self.tapes]:
            self.tapes = tapes_in(self._block.tape_memory(memory_for(rooms)), rooms)
        return erased(self.tapes)

    def status(self) -> WorkerStatus:
        exit_reason = self.child.exit_reason()  # first, so that a dead worker's progress is final
        env, command = self._progress
        owed = [(one, one.turn) for one in self.channels if one.expecting and not one.ready]
        state = owed, env, command, self.steps
        if not owed or state != self._state:
            self._state, self._state_since = state, time.monotonic()
        return WorkerStatus(exit_reason, env, command, time.monotonic() - self._state_since)

    def probe(self) -> None:
        """`status` asks the system each time, so there is nothing to do."""

    def kill(self) -> None:
        self.child.kill()

    def close(self) -> None:
        self._owner.close()


def for_this_machine(num_workers: int, in_lockstep: bool) -> SharedMemoryTransports:
    """Workers that step `in_lockstep` are pinned if they would fill every core evenly.

    The scheduler counts a spinning parent as load, and may leave two workers on one core. With
    every core taken, pinning keeps no worker from an idle one.
    """
    cores = sorted(os.sched_getaffinity(0)) if hasattr(os, "sched_setaffinity") else []
    if in_lockstep and len(cores) == usable_cores() and num_workers % len(cores) == 0:
        return SharedMemoryTransports(PINNED_SPIN, cores, num_workers <= len(cores))
    return SharedMemoryTransports(SPIN, [], num_workers <= usable_cores())
