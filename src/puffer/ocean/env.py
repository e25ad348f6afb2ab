"""A batch of one Ocean env."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from puffer.base import VecEnv
from puffer.batch import Batch, aligned_zeros
from puffer.errors import UsageError, checked_int
from puffer.machine import MAX_THREADS, require_memory, usable_cores
from puffer.ocean import _picture, catalog
from puffer.ocean._driver import Driver
from puffer.ocean.common import OceanBase
from puffer.ocean.definition import Definition


class OceanEnv(Driver, OceanBase):
    """Ocean envs on the CPU."""

    def __init__(
        self,
        env: str | Definition,
        num_envs: int = 1,
        *,
        params: Mapping[str, Any] | None = None,
        threads: int | None = None,
        seed: Any = None,
        copy: bool = True,
    ) -> None:
        definition = Definition(catalog.require(env)) if isinstance(env, str) else env
        num_envs = checked_int("num_envs", num_envs)
        most = (
            usable_cores() if threads is None else checked_int("threads", threads, 1, MAX_THREADS)
        )
        self._definition = definition
        self._values = definition.values(params or {})
        spec = definition.spec(self._values)
        self._block_envs = definition.shape(self._values)["block_envs"]
        state_bytes = definition.state_bytes(self._values, num_envs)
        require_memory(
            state_bytes + Batch.nbytes(spec, num_envs), f"{num_envs:,} {definition.name} envs"
        )
        VecEnv.__init__(self, definition.name, Batch(spec, num_envs), seed=seed, copy=copy)
        self._params = definition.packed(self._values)
        self._state = aligned_zeros(state_bytes)
        self._bind(
            definition.library, self._params, self._state, self._batch, most, threads is None
        )

    def render(self, index: int = 0) -> np.ndarray:
        """A picture of one env, as an RGB array 512 pixels along its longer side."""
        index = checked_int("an env's index", index, 0, self.num_envs - 1)
        self._require_open()
        if not self._started:
            raise UsageError("render was called before reset")
        with self._exclusive():
            frame = _picture.render(self._definition.library, self._params, self._state, index)
        if frame is None:
            raise UsageError(f"{self.name} has no picture; define ENV_HAS_DRAW and `draw` in it")
        return frame

    def _write_params(self, packed: np.ndarray) -> None:
        self._params[:] = packed

    def _read_memory(self) -> list[np.ndarray]:
        return [self._state, self._batch.slab]

    def _write_memory(self, arrays: list[np.ndarray]) -> None:
        self._state[:], self._batch.slab[:] = arrays

    def _adopt_record(self, record: np.ndarray) -> None:
        """Give env 0 the State from the bytes of one env in the Records layout."""
        if self._block_envs == 1:
            self._state[: record.size] = record
        else:
            words = record[self._definition.shape(self._values)["state_offset"] :].view(np.uint32)
            self._state.view(np.uint32)[:: self._block_envs][: words.size] = words
