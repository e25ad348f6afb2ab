"""The results of a step or a reset as bytes, for envs whose batch is on another machine."""

import numpy as np

from puffer.core.batch import Batch

# A step clears these for the envs that it holds still, and leaves the rest of theirs alone.
_CLEARED = ("rewards", "terminals", "truncations", "env_resets")
_BY_ENV = ("env_resets", "episode_metrics")  # the others have a row for each agent


class BatchCodec:
    """Packs and unpacks the rows of `batch`. Final observations travel only where they count."""

    def __init__(self, batch: Batch) -> None:
        self.batch = batch
        self._names = [
            name for name in batch.spec.fields() if name not in ("actions", "final_observations")
        ]
        self._fields = [as_bytes(getattr(batch, name)) for name in self._names]

    def pack(self) -> list[memoryview]:
        batch = self.batch
        ended = batch.terminals | batch.truncations
        return [*self._fields, as_bytes(batch.final_observations[ended])]

    def unpack(self, data: memoryview) -> None:
        batch, start = self.batch, 0
        for field in self._fields:
            field[:] = data[start : start + len(field)]
            start += len(field)
        if start < len(data):
            finals = batch.final_observations
            rows = np.frombuffer(data[start:], finals.dtype).reshape(-1, *finals.shape[1:])
            finals[batch.terminals | batch.truncations] = rows

    def unpack_some(self, data: memoryview, moved: np.ndarray, stepped: bool) -> None:
        """Unpack the envs that are set in `moved`. After a restart, only ours has the others."""
        batch, sent = self.batch, Batch(self.batch.spec, len(moved))
        BatchCodec(sent).unpack(data)
        rows = np.repeat(moved, batch.spec.agents)
        for name in self._names:
            chosen = ... if stepped and name in _CLEARED else moved if name in _BY_ENV else rows
            getattr(batch, name)[chosen] = getattr(sent, name)[chosen]
        ended = rows & (sent.terminals | sent.truncations)
        batch.final_observations[ended] = sent.final_observations[ended]


def as_bytes(array: np.ndarray) -> memoryview:
    """A view of a contiguous array."""
    return array.reshape(-1).view(np.uint8).data
