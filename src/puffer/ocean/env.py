"""A batch of one Ocean env on the CPU."""

from collections.abc import Callable, Mapping
from typing import Any, cast

import numpy as np

from puffer.core.batch import Batch, aligned_zeros
from puffer.core.engine import Infos, NativeEnv
from puffer.core.vec_env import VecEnv, engine_of
from puffer.errors import UsageError, checked_int
from puffer.ocean import _picture, catalog
from puffer.ocean._driver import Driver, OneCallStep
from puffer.ocean.common import OceanBase
from puffer.ocean.definition import Definition
from puffer.ocean.parameters import Parameters
from puffer.util.machine import MAX_THREADS, require_memory, usable_cores


class OceanEngine(Driver, OceanBase):
    def __init__(
        self,
        definition: Definition,
        num_envs: int = 1,
        params: Mapping[str, Any] | None = None,
        threads: int | None = None,
    ) -> None:
        num_envs = checked_int("num_envs", num_envs)
        most = (
            usable_cores() if threads is None else checked_int("threads", threads, 1, MAX_THREADS)
        )
        values = definition.values(params or {})
        spec, state_bytes = definition.spec(values), definition.state_bytes(values, num_envs)
        require_memory(
            state_bytes + Batch.nbytes(spec, num_envs), f"{num_envs:,} {definition.name} envs"
        )
        OceanBase.__init__(self, definition, values, Batch(spec, num_envs))
        self.block_envs = definition.shape(values)["block_envs"]
        self.state, self._params = aligned_zeros(state_bytes), definition.packed(values)
        self._metric_sums = np.zeros((num_envs, len(spec.metrics) + 1)) if spec.metrics else None
        memory = self._params, self.state, self.batch, self._metric_sums
        self._bind(definition.library, *memory, most, threads is None)

    @property
    def native(self) -> NativeEnv:
        return NativeEnv(self._play, self._metric_sums)

    def _play(self, steps: int, play: Callable[[int, int], bool]) -> Infos:
        with self._exclusive():
            play(*self._addresses())
        return []

    def playback(self) -> tuple[float, str] | None:
        """The frame rate and the keys that the env declares; None if it has no picture."""
        return _picture.playback(self.definition.library)

    def render(self, index: int) -> np.ndarray:
        """The picture is 512 pixels along its longer side."""
        if not self.started:
            raise UsageError("render was called before reset")
        with self._exclusive():
            params = self.parameters.packed_for(index)
            frame = _picture.render(self.definition.library, params, self.state, index)
        if frame is None:
            raise UsageError(f"{self.name} has no picture; define ENV_HAS_DRAW and `draw` in it")
        return frame

    def render_ending(self, before: np.ndarray) -> np.ndarray | None:
        """Env 0 as its latest step left it before autoreset, from `state` before that step."""
        library, actions = self.definition.library, self.batch.actions
        return _picture.render(library, self.parameters.packed_for(0), before.copy(), 0, actions)

    def adopt_record(self, record: np.ndarray) -> None:
        """Give env 0 the State from the bytes of one env in the Records layout."""
        if self.block_envs == 1:
            self.state[: record.size] = record
        else:
            words = record[self.definition.shape(self.values)["state_offset"] :].view(np.uint32)
            self.state.view(np.uint32)[:: self.block_envs][: words.size] = words

    def _write_params(self, parameters: Parameters) -> None:
        self._params[:] = self.definition.packed(parameters.shared)
        self._read_by_c = parameters  # which keeps the data that those bytes point at
        self._use_own_params(parameters.words(self.block_envs))

    def _read_memory(self) -> list[np.ndarray]:
        return [self.state, self.batch.slab]

    def _write_memory(self, arrays: list[np.ndarray]) -> None:
        self.state[:], self.batch.slab[:] = arrays


class OceanEnv(OneCallStep, VecEnv):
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
        engine = OceanEngine(definition, num_envs, params, threads)
        VecEnv.__init__(self, engine, seed=seed, copy=copy)
        self._bind(engine, engine.batch, copy)


def ocean_engine_of(envs: OceanEnv) -> OceanEngine:
    return cast(OceanEngine, engine_of(envs))
