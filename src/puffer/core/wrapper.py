"""The base of every batch-level wrapper."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from puffer.core.batch import Batch
from puffer.core.engine import Engine, Infos, Ready
from puffer.core.optional_masks import OptionalMasks
from puffer.core.recipe import EnvRecipe


class Wrapper(Engine):
    """An engine that changes what another shows or is sent, on any backend.

    A subclass overrides some of the three hooks. Each is given the indices of some rows, which
    with asynchronous batches are not all of them. To show other values than `inner` does, pass
    `inner.batch.overlay(...)` as `batch` and fill those arrays in the hooks.

    It may be put on just after `inner.async_reset`. C cannot step it, so its `native` is None.
    """

    def __init__(self, inner: Engine, batch: Batch | None = None) -> None:
        self.inner = inner
        super().__init__(inner.recipe, batch or inner.batch, inner.batch_size)
        self.started, self.seed_bits = inner.started, inner.seed_bits
        self.is_compiled = inner.is_compiled
        self.first_env, self.all_envs = inner.first_env, inner.all_envs
        if self.batch.spec == inner.batch.spec:
            self.structure = inner.structure
        # The rows whose reset `recv` has yet to return, or None once there are none.
        self._fresh: np.ndarray | None = np.ones(self.batch.num_rows, bool)
        self._awaited = self.every_row

    @property
    def recipe(self) -> EnvRecipe:
        return self.inner.recipe

    @property
    def own_rewards(self) -> np.ndarray:
        return self.inner.own_rewards

    def after_reset(self, rows: np.ndarray) -> None:
        """The rows have been reset by a call, rather than by autoreset."""

    def before_step(self, rows: np.ndarray, actions: Any) -> Any:
        """Return the actions to send, one for each of `rows`."""
        return actions

    def after_step(self, rows: np.ndarray) -> None:
        """The rows' results have arrived."""

    def reset(
        self,
        seeds: np.ndarray | None,
        options: dict[str, Any] | None = None,
        mask: np.ndarray | None = None,
    ) -> Infos:
        infos = self.inner.reset(seeds, options, mask)
        self.started, self._fresh, self._awaited = True, None, self.every_row
        self.after_reset(self.every_row if mask is None else self._rows_of(mask))
        return infos

    def step(self, actions: Any, hold: np.ndarray | None = None) -> Infos:
        self.inner.require_ready("step")
        infos = self.inner.step(self.before_step(self.every_row, actions), hold)
        self.after_step(self.every_row if hold is None else self._rows_of(~hold))
        return infos

    def async_reset(self, seeds: np.ndarray | None) -> None:
        self.inner.async_reset(seeds)
        self.started, self._fresh = True, np.ones(self.batch.num_rows, bool)

    def send(self, actions: Any) -> None:
        self.inner.send(self.before_step(self._awaited, actions))

    def recv(self) -> Ready:
        ready = self.inner.recv()
        self._awaited = stepped = ready.rows
        if self._fresh is not None:
            fresh, stepped = stepped[self._fresh[stepped]], stepped[~self._fresh[stepped]]
            self._fresh[fresh] = False
            self._fresh = self._fresh if self._fresh.any() else None
            if len(fresh):
                self.after_reset(fresh)
        if len(stepped):
            self.after_step(stepped)
        return ready

    def find_masks(self) -> None:
        self.inner.find_masks()

    def synchronize(self) -> None:
        self.inner.synchronize()

    def snapshot(self) -> bytes | None:
        return self.inner.snapshot()

    def restore(self, data: bytes) -> None:
        self.inner.restore(data)
        self.started, self._fresh, self._awaited = True, None, self.every_row

    def call(self, name: str, args: tuple, kwargs: dict, indices: Sequence[int]) -> list[Any]:
        return self.inner.call(name, args, kwargs, indices)

    def get_attr(self, name: str, indices: Sequence[int]) -> list[Any]:
        return self.inner.get_attr(name, indices)

    def set_attr(self, name: str, value: Any, indices: Sequence[int]) -> None:
        self.inner.set_attr(name, value, indices)

    def set_attr_each(self, name: str, values: Sequence[Any]) -> None:
        self.inner.set_attr_each(name, values)

    def render(self, index: int) -> np.ndarray:
        return self.inner.render(index)

    def require_open(self) -> None:
        self.inner.require_open()

    def require_ready(self, call: str) -> None:
        self.inner.require_ready(call)

    def _close(self) -> None:
        self.inner.close()

    def _optional_masks(self, batch: Batch) -> OptionalMasks | None:
        return self.inner.optional_masks

    def _rows_of(self, envs: np.ndarray) -> np.ndarray:
        return np.flatnonzero(np.repeat(envs, self.batch.spec.agents))
