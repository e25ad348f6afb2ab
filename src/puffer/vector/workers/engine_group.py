"""In a worker: Ocean or compiled envs, whose own engine takes the place of an EnvGroup."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from puffer.core.batch import Batch, Spec
from puffer.core.engine import Engine, Infos
from puffer.emulation.group import Creator
from puffer.errors import InvalidValue

# Given some envs' creators, indices and seeds: their engine, or None if Python is to step them.
Opener = Callable[[Sequence[Creator], range, np.ndarray], Engine | None]


@dataclass(frozen=True)
class PlainStructure:
    """What stands for a `Structure` where the env's own spaces are those of the batch."""

    spec: Spec

    def require_same(self, other: "PlainStructure", index: int, other_index: int) -> None:
        if other != self:
            raise InvalidValue(f"the spaces of env {index} and env {other_index} differ")


class EngineGroup:
    """`engine` has the envs `indices` of the whole batch, and numbers them from 0."""

    def __init__(self, engine: Engine, indices: range) -> None:
        self.engine, self.indices = engine, indices
        self.structure = engine.structure or PlainStructure(engine.batch.spec)
        self._own = Batch(self.structure.spec, len(indices), engine.batch.slab)
        self._names = [name for name in self._own.spec.fields() if name != "actions"]
        self._shared: Batch
        if engine.optional_masks:
            engine.optional_masks.waits = True  # the parent sees the same infos, and tells the user

    def attach(self, batch: Batch) -> None:
        self._shared = batch

    def show(self) -> None:
        """Copy the engine's batch to the shared one."""
        for name in self._names:
            getattr(self._shared, name)[...] = getattr(self._own, name)

    def reset(self, seeds: np.ndarray | None, options: Any, mask: np.ndarray | None) -> Infos:
        return self._shown(self.engine.reset(seeds, options, mask))

    def step(self, hold: np.ndarray | None = None) -> Infos:
        return self._shown(self.engine.step(self._shared.actions, hold))

    def call(self, name: str, /, *args: Any, indices: Sequence[int], **kwargs: Any) -> list[Any]:
        return self.engine.call(name, args, kwargs, self._places(indices))

    def get_attr(self, name: str, indices: Sequence[int]) -> list[Any]:
        return self.engine.get_attr(name, self._places(indices))

    def set_attr(self, name: str, value: Any, indices: Sequence[int]) -> None:
        """An Ocean parameter is for all the envs: one value, or a column for the whole batch."""
        if not self.engine.recipe.source.is_ocean:
            self.engine.set_attr(name, value, self._places(indices))
        elif isinstance(value, np.ndarray):
            self.engine.set_attr_each(name, value[self.indices.start : self.indices.stop].tolist())
        else:
            self.engine.set_attr(name, value, self._places(self.indices))

    def render(self, index: int) -> np.ndarray:
        return self.engine.render(*self._places([index]))

    def gives_masks(self, indices: Sequence[int]) -> list[bool]:
        self.engine.find_masks()
        return [self.engine.batch.spec.has_action_masks] * len(indices)

    def close(self) -> None:
        self.engine.close()

    def _places(self, indices: Sequence[int]) -> list[int]:
        return [self.indices.index(index) for index in indices]

    def _shown(self, infos: Infos) -> Infos:
        self.show()
        first, agents = self.indices.start, self._own.spec.agents
        return [
            info | {"env_id": info["env_id"] + first, "agent_id": info["agent_id"] + first * agents}
            for info in infos
        ]
