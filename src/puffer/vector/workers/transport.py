"""How a pool reaches its workers: through shared memory, or through Ray actors."""

from collections.abc import Sequence
from typing import Any, NamedTuple, Protocol

from puffer.core.batch import Batch, Spec
from puffer.core.tape import Tape


class Channel(Protocol):
    """The parent's end of a conversation with a worker: a command, then its reply, and so on.

    Codes and payloads are as in `wire`. Once the reply to a step or a reset has been received, its
    results are in the batch.
    """

    @property
    def expecting(self) -> bool:
        """Whether a command has been sent, and its reply has not been received."""

    @property
    def ready(self) -> bool:
        """Whether a reply is waiting."""

    @property
    def code(self) -> int | None:
        """The code of the reply that is waiting, or None."""

    @property
    def turn(self) -> int:
        """How many replies have been received."""

    def send(self, code: int, payload: bytes = b"") -> None: ...

    def receive(self) -> tuple[int, bytes]: ...


class WorkerStatus(NamedTuple):
    exit_reason: str | None  # None while it lives
    env: int  # the one that it is busy with, or wire.NO_ENV
    command: int  # or wire.IDLE
    stalled: float  # seconds for which it has been in that env on that step or command


class Transport(Protocol):
    """Reaches one worker process, for as long as that lives."""

    @property
    def channels(self) -> Sequence[Channel]:
        """One for each of the worker's shards, and then its control channel."""

    def attach(self, batch: Batch) -> None:
        """Send ATTACH on the control channel, so that the worker's steps fill `batch`."""

    def blank_tapes(self, rooms: list[int]) -> list[Tape]:
        """The tapes that the next PLAY fills. They stay readable after `close`."""

    def status(self) -> WorkerStatus: ...

    def probe(self) -> None:
        """Make sure that `status` knows of a worker that has died while idle."""

    def kill(self) -> None:
        """End the worker and what it has started. Replies that have arrived stay readable."""

    def close(self) -> None:
        """Kill the worker, and release what the transport holds."""


class TransportFactory(Protocol):
    """Opens the transports of one pool, and holds what they share."""

    def open(self, index: int, shards: list[range]) -> Transport:
        """Start a process for worker `index`. `shards` has the envs of each of its shards."""

    def allocate(self, spec: Spec, num_envs: int) -> Batch:
        """The pool's batch."""

    def wait(self, channels: list[Any], seconds: float, /) -> bool:
        """Wait at most `seconds` for a reply on any of `channels`, and say whether there is one."""

    def begin_rollouts(self, transports: list[Any], /) -> Sequence[int]:
        """These are about to be sent PLAY. Returns the order to send it in, as indices."""

    def wait_for_rollouts(self, transports: list[Any], seconds: float, /) -> list[bool]:
        """Wait at most `seconds` for any of these to reply to PLAY. Says which of them have."""

    def close(self) -> None: ...
