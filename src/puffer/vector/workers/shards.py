"""Which worker holds which envs."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from puffer.core.recipe import Options
from puffer.emulation.group import Creator
from puffer.errors import EnvError, InvalidType
from puffer.vector.workers import wire
from puffer.vector.workers.engine_group import Opener
from puffer.vector.workers.transport import Channel, Transport


@dataclass(eq=False)
class Worker:
    """A worker's place in the pool, which outlasts a restart of its process."""

    index: int
    envs: range
    creators: bytes  # pickled, with a `Building`
    shards: list["Shard"] = field(default_factory=list)
    transport: Transport = field(init=False)
    control: Channel = field(init=False)  # for commands to the whole worker
    failure: EnvError | None = None  # why its process is of no more use

    def __str__(self) -> str:
        first, last = self.envs[0], self.envs[-1]
        return (
            f"worker {self.index} ({f'env {first}' if first == last else f'envs {first}-{last}'})"
        )

    def connect(self, transport: Transport) -> None:
        self.transport = transport
        *channels, self.control = transport.channels
        for shard, channel in zip(self.shards, channels, strict=True):
            shard.channel = channel


@dataclass(eq=False)
class Shard:
    """Envs that are stepped by one command: all of a worker's, or those in one chunk."""

    envs: range
    worker: Worker
    channel: Channel = field(init=False)
    reply: tuple[int, bytes] | None = None  # one that has outlived the process that made it

    def of(self, values: np.ndarray | None) -> np.ndarray | None:
        """Its entries of an array with one for each env."""
        return None if values is None else values[self.envs.start : self.envs.stop]

    @property
    def ready(self) -> bool:
        return self.reply is not None or self.channel.ready


class Building(NamedTuple):
    """What a worker needs beside its creators."""

    options: Options | None
    shared: Sequence[Any] = ()  # the script's objects to watch
    opener: Opener | None = None


def spread(
    creators: Sequence[Creator], building: Building, num_workers: int, chunk: int
) -> list[Worker]:
    """Workers with even shares of the envs. No shard crosses a multiple of `chunk` envs."""
    edges = [-(-len(creators) * index // num_workers) for index in range(num_workers + 1)]
    workers = []
    for index, (start, stop) in enumerate(itertools.pairwise(edges)):
        packed = _pack_creators(creators[start:stop], building)
        worker = Worker(index, range(start, stop), packed)
        cuts = [start, *range(start - start % chunk + chunk, stop, chunk), stop]
        worker.shards = [Shard(range(*ends), worker) for ends in itertools.pairwise(cuts)]
        workers.append(worker)
    return workers


def _pack_creators(creators: Sequence[Creator], building: Building) -> bytes:
    try:
        return wire.pack_command((list(creators), *building), is_build=True)
    except Exception as error:
        raise InvalidType(
            f"the env's creator cannot be pickled to reach the workers: {error}. Have the creator "
            'make that object itself, or use backend="serial"'
        ) from error
