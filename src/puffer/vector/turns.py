"""What the backends for Python envs share: `send` and `recv` on a part of the envs at a time."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from puffer._actions import ActionWriter
from puffer.base import Infos, Received, VecEnv
from puffer.batch import Batch
from puffer.emulation.structure import Structure
from puffer.errors import UsageError, checked_int


def checked_batch_size(batch_size: Any, num_envs: int) -> int:
    return num_envs if batch_size is None else checked_int("batch_size", batch_size, 1, num_envs)


class TurnTaking(VecEnv):
    """Envs come in equal *cells*, each of which is either with the caller or queued for `recv`.

    A cell's size divides both `num_envs` and `batch_size`, so a batch is a number of whole cells.
    A backend provides `_reset_envs`, `_launch` and `_land`, and `_choose` if it can tell which
    cells are ready.
    """

    def __init__(
        self,
        name: str,
        batch: Batch,
        structure: Structure,
        *,
        seed: Any,
        copy: bool,
        batch_size: int,
        cell: int | None = None,
    ) -> None:
        super().__init__(name, batch, seed=seed, copy=copy, batch_size=batch_size)
        self._structure = structure
        self._writer = ActionWriter(batch)
        self._cell = cell or math.gcd(self.num_envs, batch_size)
        self._cells = range(self.num_envs // self._cell)
        self._queue: list[int] = []  # oldest first
        self._landed: dict[int, Infos] = {}  # the queued cells that need no waiting for
        self._out: list[int] = []  # the cells that `send` is to answer
        self._runs: dict[tuple[int, int], tuple[Batch, ActionWriter]] = {}
        self._interrupted = False  # some envs have moved on and others have not

    def unflatten(self, observations: Any) -> Any:
        return self._structure.unflatten(observations)

    def async_reset(self, seed: Any = None) -> None:
        infos = self.reset(seed)[1]
        self._queue, self._out, self._unread = list(self._cells), [], []
        self._landed = {cell: [] for cell in self._cells}
        for info in infos:
            self._landed[info["env_id"] // self._cell].append(info)

    def send(self, actions: Any) -> None:
        self._require_open()
        self._require_whole()
        if not self._started:
            raise UsageError("send was called before reset")
        if not self._out:
            first = "recv" if self._queue else "async_reset, then recv,"
            raise UsageError(f"send has no batch to answer; call {first} first")
        self._write(actions, list(self._split(self._out)))
        self._interrupted = True
        for cell in self._out:
            self._launch(cell)
        self._queue += self._out
        self._out, self._unread, self._interrupted = [], [], False

    def recv(self) -> Received:
        self._require_open()
        self._require_whole()
        if self._out or not self._queue:
            raise UsageError("recv has nothing to wait for; call async_reset or send first")
        self._interrupted = True
        cells = self._choose(self.batch_size // self._cell)
        infos: Infos = []
        for cell in cells:
            infos += self._landed.pop(cell) if cell in self._landed else self._land(cell)
            self._queue.remove(cell)
        self._out, self._unread, self._interrupted = cells, None, False
        runs = [batch for batch, _ in self._split(cells)]
        agents = self.agents_per_env
        ids = [np.arange(run.envs.start * agents, run.envs.stop * agents) for run in runs]
        return (
            self._gathered(runs, "observations"),
            self._gathered(runs, "rewards"),
            self._gathered(runs, "terminals"),
            self._gathered(runs, "truncations"),
            infos,
            ids[0] if len(ids) == 1 else np.concatenate(ids),
            self._gathered(runs, "masks"),
        )

    def _reset_envs(
        self, seeds: np.ndarray | None, options: dict[str, Any] | None, mask: np.ndarray | None
    ) -> Infos:
        """As `_reset`. If `mask` is None, steps may be in flight; their results are dropped."""
        raise NotImplementedError

    def _launch(self, cell: int) -> None:
        """Start a cell's step. If it is done at once, leave its infos in `_landed`."""
        raise NotImplementedError

    def _land(self, cell: int) -> Infos:
        """Wait for a cell's step."""
        raise NotImplementedError

    def _choose(self, count: int) -> list[int]:
        """The queued cells that make the next batch."""
        return self._queue[:count]

    def _reset(
        self, seeds: np.ndarray | None, options: dict[str, Any] | None, mask: np.ndarray | None
    ) -> Infos:
        if mask is not None and mask.all():
            mask = None
        if mask is not None:
            self._require_whole()
            if self._queue:
                raise UsageError("some envs cannot be reset while results are waiting for recv")
        self._interrupted = True
        infos = self._reset_envs(seeds, options, mask)
        self._queue, self._landed, self._interrupted = [], {}, False
        self._out = list(self._cells) if self.batch_size == self.num_envs else []
        return infos

    def _require_ready(self, call: str) -> None:
        if self.batch_size < self.num_envs and not self._closed:
            raise UsageError(
                f"{call} needs every env, but batch_size is {self.batch_size} of {self.num_envs}; "
                "use async_reset, recv and send"
            )
        super()._require_ready(call)
        self._require_whole()

    def _require_whole(self) -> None:
        if self._interrupted:
            raise UsageError("the last step or reset failed part of the way; reset every env first")

    def _open_indices(self, indices: Any) -> list[int]:
        self._require_open()
        return self._env_indices(indices)

    def _split(self, cells: list[int]) -> Iterator[tuple[Batch, ActionWriter]]:
        """Each run of neighbours in `cells`, as views of the batch and a writer to them."""
        start = cells[0]
        for cell, following in zip(cells, [*cells[1:], None], strict=True):
            if following != cell + 1:
                if (start, cell) not in self._runs:
                    run = self._batch.select(start * self._cell, (cell + 1) * self._cell)
                    self._runs[start, cell] = run, ActionWriter(run)
                yield self._runs[start, cell]
                start = following or 0

    def _write(self, actions: Any, runs: list[tuple[Batch, ActionWriter]]) -> None:
        if len(runs) == 1:
            runs[0][1].write(actions)
            return
        rows = self.batch_size * self.agents_per_env
        if np.shape(actions)[:1] != (rows,):
            shape = (rows, *self._batch.spec.action_shape)
            raise ValueError(f"actions must have shape {shape}, not {np.shape(actions)}")
        actions, first = np.array(actions), 0  # a copy, in case it is a view of the batch
        for run, writer in runs:
            writer.write(actions[first : first + len(run.actions)])
            first += len(run.actions)

    def _gathered(self, runs: list[Batch], name: str) -> np.ndarray:
        if len(runs) == 1:
            return self._result(getattr(runs[0], name))
        return np.concatenate([getattr(run, name) for run in runs])
