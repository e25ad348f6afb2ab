"""What the engines for Python envs share: `send` and `recv` on some of the envs at a time."""

import math
from typing import Any, NamedTuple

import numpy as np

from puffer.core._actions import ActionWriter
from puffer.core.batch import Batch
from puffer.core.engine import NO_ROWS, Engine, Infos, Ready
from puffer.core.recipe import EnvRecipe
from puffer.emulation.structure import Structure
from puffer.errors import InvalidValue, UsageError


class _Run(NamedTuple):
    """Some neighbouring rows."""

    rows: np.ndarray
    where: slice
    writer: ActionWriter


class BatchScheduler(Engine):
    """Envs come in equal chunks, each of which is either with the caller or queued for `recv`.

    A chunk's size divides both `num_envs` and `batch_size`, so a batch is a number of whole chunks.
    A backend provides `_reset_envs`, `_advance`, `_submit` and `_wait`, and `_choose` if it can
    tell which chunks are ready.
    """

    structure: Structure

    def __init__(
        self,
        recipe: EnvRecipe,
        batch: Batch,
        structure: Structure,
        batch_size: int,
        chunk: int | None = None,
    ) -> None:
        super().__init__(recipe, batch, batch_size)
        self.structure = structure
        self._writer = ActionWriter(batch)
        self._chunk = chunk or math.gcd(self.num_envs, batch_size)
        self._chunks = range(self.num_envs // self._chunk)
        self._queue: list[int] = []  # oldest first
        self._finished: dict[int, Infos] = {}  # the queued chunks that need no waiting for
        self._out: list[int] = []  # the chunks that `send` is to answer
        self._runs: dict[tuple[int, int], _Run] = {}
        self._interrupted = False  # some envs have moved on and others have not

    def async_reset(self, seeds: np.ndarray | None) -> None:
        infos = self.reset(seeds)
        self._queue, self._out, self._unread = list(self._chunks), [], []
        self._finished = {chunk: [] for chunk in self._chunks}
        for info in infos:
            self._finished[info["env_id"] // self._chunk].append(info)

    def send(self, actions: Any) -> None:
        self.require_open()
        self._require_whole()
        if not self.started:
            raise UsageError("send was called before reset")
        if not self._out:
            first = "recv" if self._queue else "async_reset, then recv,"
            raise UsageError(f"send has no batch to answer; call {first} first")
        self._write(actions, self._split(self._out))
        self._interrupted = True
        for chunk in self._out:
            self._submit(chunk)
        self._queue += self._out
        self._out, self._unread, self._interrupted = [], [], False

    def recv(self) -> Ready:
        self.require_open()
        self._require_whole()
        if self._out or not self._queue:
            raise UsageError("recv has nothing to wait for; call async_reset or send first")
        self._interrupted = True
        chunks = self._choose(self.batch_size // self._chunk)
        infos: Infos = []
        for chunk in chunks:
            own = self._finished.pop(chunk) if chunk in self._finished else self._wait(chunk)
            infos = own if len(chunks) == 1 else infos + own
            self._queue.remove(chunk)
        self._out, self._unread, self._interrupted = chunks, None, False
        if infos and self.optional_masks:
            self.optional_masks.notice(infos, is_late=True)
        runs = self._split(chunks)
        if len(runs) == 1:
            return Ready(runs[0].rows, runs[0].where, infos, self._lost_rows(runs[0].rows))
        rows = np.concatenate([run.rows for run in runs])
        return Ready(rows, rows, infos, self._lost_rows(rows))

    def find_masks(self) -> None:
        masks = self.optional_masks
        if masks and not masks.in_use and not self.closed and self._spare_gives_masks():
            masks.use()

    def require_ready(self, call: str) -> None:
        if self.batch_size < self.num_envs and not self.closed:
            raise UsageError(
                f"{call} needs every env, but batch_size is {self.batch_size} of {self.num_envs}; "
                "use async_reset, recv and send"
            )
        super().require_ready(call)
        self._require_whole()

    def _reset_envs(
        self, seeds: np.ndarray | None, options: dict[str, Any] | None, mask: np.ndarray | None
    ) -> Infos:
        """As `reset`. If `mask` is None, steps may be in flight; their results are dropped."""
        raise NotImplementedError

    def _spare_gives_masks(self) -> bool:
        raise NotImplementedError

    def _submit(self, chunk: int) -> None:
        """Start a chunk's step. If it is done at once, leave its infos in `_finished`."""
        raise NotImplementedError

    def _wait(self, chunk: int) -> Infos:
        """Wait for a chunk's step."""
        raise NotImplementedError

    def _choose(self, count: int) -> list[int]:
        """The queued chunks that make the next batch."""
        return self._queue[:count]

    def _lost_rows(self, rows: np.ndarray) -> np.ndarray:
        """Those of `rows` whose latest step was lost with a worker."""
        return NO_ROWS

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
        self._queue, self._finished, self._interrupted = [], {}, False
        self._out = list(self._chunks) if self.batch_size == self.num_envs else []
        return infos

    def _require_whole(self) -> None:
        if self._interrupted:
            raise UsageError("the last step or reset failed part of the way; reset every env first")

    def _split(self, chunks: list[int]) -> list[_Run]:
        """Each run of neighbours in `chunks`."""
        runs, first, last = [], chunks[0], chunks[0]
        for chunk in chunks[1:]:
            if chunk != last + 1:
                runs.append(self._run(first, last))
                first = chunk
            last = chunk
        return [*runs, self._run(first, last)]

    def _run(self, first: int, last: int) -> _Run:
        """The rows of the chunks from `first` to `last`."""
        if (run := self._runs.get((first, last))) is None:
            batch = self.batch.select(first * self._chunk, (last + 1) * self._chunk)
            where = slice(batch.envs.start * batch.spec.agents, batch.envs.stop * batch.spec.agents)
            run = self._runs[first, last] = _Run(self.every_row[where], where, ActionWriter(batch))
        return run

    def _write(self, actions: Any, runs: list[_Run]) -> None:
        if len(runs) == 1:
            runs[0].writer.write(actions)
            return
        rows = self.batch_size * self.batch.spec.agents
        if np.shape(actions)[:1] != (rows,):
            shape = (rows, *self.batch.spec.action_shape)
            raise InvalidValue(f"actions must have shape {shape}, not {np.shape(actions)}")
        actions, first = np.array(actions), 0  # a copy, in case it is a view of the batch
        for run in runs:
            run.writer.write(actions[first : first + len(run.rows)])
            first += len(run.rows)
