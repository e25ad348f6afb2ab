"""The backend that steps every env in the caller's own process."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from puffer._actions import ActionWriter
from puffer.base import Indices, Infos, VecEnv
from puffer.batch import Batch
from puffer.emulation.group import Creator, EnvGroup
from puffer.emulation.structure import Options
from puffer.errors import UsageError
from puffer.seeding import env_seeds, fresh_seed

__all__ = ["Creator", "EnvGroup", "Options", "Serial"]


class Serial(VecEnv):
    """Steps Python envs one after another in this process. Pass it to `make` as `backend`."""

    def __init__(
        self,
        name: str,
        creators: Sequence[Creator],
        *,
        options: Options | None = None,
        seed: Any = None,
        copy: bool = True,
    ) -> None:
        seeds = env_seeds(fresh_seed() if seed is None else seed, len(creators), self._seed_bits)
        self._group = EnvGroup(creators, options=options, seeds=seeds)
        try:
            batch = Batch(self._group.spec, len(creators))
            self._group.attach(batch)
        except BaseException:
            self._group.close()
            raise
        super().__init__(name, batch, seed=seeds, copy=copy)
        self._structure = self._group.structure
        self._writer = ActionWriter(batch)
        self._interrupted = False  # some envs have moved on and others have not

    def unflatten(self, observations: Any) -> Any:
        return self._structure.unflatten(observations)

    def call(self, name: str, *args: Any, indices: Indices = None, **kwargs: Any) -> list[Any]:
        return self._group.call(name, *args, indices=self._open_indices(indices), **kwargs)

    def get_attr(self, name: str, indices: Indices = None) -> list[Any]:
        return self._group.get_attr(name, self._open_indices(indices))

    def set_attr(self, name: str, value: Any, indices: Indices = None) -> None:
        self._group.set_attr(name, value, self._open_indices(indices))

    def render(self, index: int = 0) -> np.ndarray:
        return self._group.render(*self._open_indices([index]))

    def _reset(
        self, seeds: np.ndarray | None, options: dict[str, Any] | None, mask: np.ndarray | None
    ) -> Infos:
        if mask is not None and not mask.all():
            self._require_whole()
        self._interrupted = True
        infos = self._group.reset(seeds, options, mask)
        self._interrupted = False
        return infos

    def _advance(self, actions: Any, hold: np.ndarray | None) -> Infos:
        self._require_whole()
        self._writer.write(actions, hold)
        self._interrupted = True
        infos = self._group.step(hold)
        self._interrupted = False
        return infos

    def _close(self) -> None:
        self._group.close()

    def _require_whole(self) -> None:
        if self._interrupted:
            raise UsageError("the last step or reset failed part of the way; reset every env first")

    def _open_indices(self, indices: Indices) -> list[int]:
        self._require_open()
        return self._env_indices(indices)
