"""The backend that steps every env in the caller's own process."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from puffer.base import Indices, Infos, Step
from puffer.batch import Batch
from puffer.emulation.group import Creator, EnvGroup
from puffer.emulation.structure import Options
from puffer.seeding import env_seeds, fresh_seed
from puffer.vector.turns import TurnTaking, checked_batch_size


class Serial(TurnTaking):
    """Steps Python envs one after another in this process. Pass it to `make` as `backend`."""

    def __init__(
        self,
        name: str,
        creators: Sequence[Creator],
        *,
        options: Options | None = None,
        seed: Any = None,
        copy: bool = True,
        batch_size: int | None = None,
    ) -> None:
        batch_size = checked_batch_size(batch_size, len(creators))
        seeds = env_seeds(fresh_seed() if seed is None else seed, len(creators), self._seed_bits)
        self._group = EnvGroup(creators, options=options, seeds=seeds)
        try:
            batch = Batch(self._group.spec, len(creators))
            self._group.attach(batch)
        except BaseException:
            self._group.close()
            raise
        structure = self._group.structure
        super().__init__(name, batch, structure, seed=seeds, copy=copy, batch_size=batch_size)

    def step(self, actions: Any) -> Step:
        # The base's checks and copies, in one call: eight cheap envs feel every further one.
        if (
            self._unread is not None
            or self._interrupted
            or self._closed
            or not self._started
            or self.batch_size < self.num_envs
        ):
            self._require_ready("step")
        infos, batch = self._advance(actions, None), self._batch
        if self._copy:
            return self._results(infos)
        return batch.observations, batch.rewards, batch.terminals, batch.truncations, infos

    def call(self, name: str, /, *args: Any, indices: Indices = None, **kwargs: Any) -> list[Any]:
        return self._group.call(name, *args, indices=self._open_indices(indices), **kwargs)

    def get_attr(self, name: str, indices: Indices = None) -> list[Any]:
        return self._group.get_attr(name, self._open_indices(indices))

    def set_attr(self, name: str, value: Any, indices: Indices = None) -> None:
        self._group.set_attr(name, value, self._open_indices(indices))

    def render(self, index: int = 0) -> np.ndarray:
        return self._group.render(*self._open_indices([index]))

    def _reset_envs(
        self, seeds: np.ndarray | None, options: dict[str, Any] | None, mask: np.ndarray | None
    ) -> Infos:
        return self._group.reset(seeds, options, mask)

    def _advance(self, actions: Any, hold: np.ndarray | None) -> Infos:
        self._writer.write(actions, hold)
        self._interrupted = True
        infos = self._group.step(hold)
        self._interrupted = False
        return infos

    def _launch(self, cell: int) -> None:
        if len(self._cells) == 1:
            self._landed[cell] = self._group.step(None)
            return
        # Holding an env clears its results, which `recv` may not have returned yet.
        hold = np.arange(self.num_envs) // self._cell != cell
        rows = np.repeat(hold, self.agents_per_env)
        fields = [self.rewards, self.terminals, self.truncations]
        kept = [(field, rows, field[rows]) for field in fields]
        kept.append((self.env_resets, hold, self.env_resets[hold]))
        self._landed[cell] = self._group.step(hold)
        for field, held, values in kept:
            field[held] = values

    def _close(self) -> None:
        self._group.close()
