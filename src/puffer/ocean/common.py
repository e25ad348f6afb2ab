"""What Ocean's envs have in common on a CPU and on a GPU."""

from collections.abc import Mapping
from contextlib import AbstractContextManager
from typing import Any

import numpy as np

from puffer.base import Indices, Infos, VecEnv
from puffer.errors import suggestion
from puffer.ocean import snapshot
from puffer.ocean.definition import Definition, Values


class OceanBase(VecEnv):
    """Envs written in C. Their attributes are their parameters, which all of them share."""

    _seed_bits = 64
    _has_snapshots = True
    _definition: Definition
    _values: Values
    _state: Any  # bytes, as an array or a tensor
    _block_envs: int  # in one block of the state: 64 for Lanes, 1 for Records

    def snapshot(self) -> bytes:
        self._require_ready("snapshot")
        with self._exclusive():
            return snapshot.pack(self._identity(), self._read_memory())

    def restore(self, data: bytes) -> None:
        self._require_open()
        with self._exclusive():
            self._write_memory(snapshot.unpack(data, self._identity(), self._memory_sizes()))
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
            or definition.shape(values) != definition.shape(self._values)
        ):
            raise ValueError(
                f"{self.name}'s {name} sets the envs' shape; make new envs to change it"
            )
        with self._exclusive():
            self._values = values
            self._write_params(definition.packed(values))

    def call(self, name: str, /, *args: Any, indices: Indices = None, **kwargs: Any) -> list[Any]:
        """Refuse: an Ocean env has parameters but no methods."""
        raise AttributeError(f"{self.name} has no method {name!r}; use get_attr for a parameter")

    def _reset(
        self, seeds: np.ndarray | None, options: Mapping[str, Any] | None, mask: np.ndarray | None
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
        return {
            "env": self._definition.header.stem,
            "code hash": f"{self._definition.library.fingerprint:016x}",
            "block size": self._block_envs,
            "number of envs": self.num_envs,
            **{f"parameter {name}": value for name, value in self._values.items()},
        }

    def _memory_sizes(self) -> list[int]:
        return [len(self._state), len(self._batch.slab)]

    def _reset_envs(self, seeds: np.ndarray | None, mask: np.ndarray | None) -> None:
        raise NotImplementedError

    def _exclusive(self) -> AbstractContextManager[None]:
        """A context in which no other thread can use the envs."""
        raise NotImplementedError

    def _write_params(self, packed: np.ndarray) -> None:
        raise NotImplementedError

    def _read_memory(self) -> list[np.ndarray]:
        """The bytes of the state and of the batch's slab."""
        raise NotImplementedError

    def _write_memory(self, arrays: list[np.ndarray]) -> None:
        raise NotImplementedError
