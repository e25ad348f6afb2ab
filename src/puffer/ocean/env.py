"""A batch of one Ocean env."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from puffer.base import Indices, Infos, VecEnv
from puffer.batch import Batch, aligned_zeros
from puffer.errors import UsageError, checked_int, suggestion
from puffer.machine import MAX_THREADS, require_memory, usable_cores
from puffer.ocean import _picture, catalog, snapshot
from puffer.ocean._driver import Driver
from puffer.ocean.definition import Definition


class OceanEnv(Driver, VecEnv):
    """Envs written in C. Their attributes are their parameters, which all of them share."""

    _seed_bits = 64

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

    def snapshot(self) -> bytes:
        """Everything about the envs, random streams and batch included, for `restore`."""
        self._require_ready("snapshot")
        with self._exclusive():
            return snapshot.pack(self._identity(), [self._state, self._batch.slab])

    def restore(self, data: bytes) -> None:
        """Return to a snapshot of the same env, with the same parameters and number of envs."""
        self._require_open()
        with self._exclusive():
            snapshot.unpack_into(data, self._identity(), [self._state, self._batch.slab])
        self._started, self._unread = True, None

    def get_attr(self, name: str, indices: Indices = None) -> list[Any]:
        """A parameter's value, once for each env."""
        self._require_parameter(name)
        return [self._values[name] for _ in self._env_indices(indices)]

    def set_attr(self, name: str, value: Any, indices: Indices = None) -> None:
        """Change a parameter for every env, from the next step on."""
        self._require_parameter(name)
        if len(set(self._env_indices(indices))) != self.num_envs:
            raise ValueError(f"all {self.name} envs share their parameters; leave out `indices`")
        definition = self._definition
        values = definition.values({**self._values, name: value})
        if values != self._values and (
            definition.parameters[name].type == "Size"
            or definition.spec(values) != self._batch.spec
            or definition.state_bytes(values, self.num_envs) != self._state.size
        ):
            raise ValueError(
                f"{self.name}'s {name} sets the envs' shape; make new envs to change it"
            )
        with self._exclusive():
            self._values = values
            self._params[:] = definition.packed(values)

    def call(self, name: str, *args: Any, indices: Indices = None, **kwargs: Any) -> list[Any]:
        """Refuse: an Ocean env has parameters but no methods."""
        raise AttributeError(f"{self.name} has no method {name!r}; use get_attr for a parameter")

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

    def _reset(
        self, seeds: np.ndarray | None, options: dict[str, Any] | None, mask: np.ndarray | None
    ) -> Infos:
        if options:
            raise ValueError(f"{self.name} takes no reset options; set parameters with env_kwargs")
        self._reset_envs(seeds, mask)
        return []

    def _require_parameter(self, name: str) -> None:
        self._require_open()
        if name not in self._values:
            hint = suggestion(name, self._values)
            raise AttributeError(f"{self.name} has no parameter {name!r}; {hint}")

    def _identity(self) -> dict[str, Any]:
        library = self._definition.library
        return {
            "env": self.name,
            "code hash": f"{library.fingerprint:016x}",
            "block size": library.shape(self._params)["block_envs"],
            "number of envs": self.num_envs,
            **{f"parameter {name}": value for name, value in self._values.items()},
        }
