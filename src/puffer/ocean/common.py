"""What Ocean's engines have in common on a CPU and on a GPU."""

from collections.abc import Sequence
from contextlib import AbstractContextManager
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from puffer.core.batch import Batch
from puffer.core.engine import Engine, Infos
from puffer.core.recipe import EnvRecipe, EnvSource
from puffer.errors import InvalidValue, suggestion
from puffer.ocean import snapshot
from puffer.ocean.definition import Definition, Values
from puffer.ocean.parameters import Parameters


class OceanParameters(Engine):
    """Envs written in C. Their attributes are their parameters and their data."""

    seed_bits = 64
    definition: Definition

    @cached_property
    def parameters(self) -> Parameters:
        return Parameters(self.definition, self.num_envs, self.recipe.kwargs)

    @property
    def values(self) -> Values:
        """The parameters of the batch as a whole, as they are now."""
        return self.recipe.kwargs

    def get_attr(self, name: str, indices: Sequence[int]) -> list[Any]:
        self._require_parameter(name)
        return self.parameters.read(name, indices)

    def set_attr(self, name: str, value: Any, indices: Sequence[int]) -> None:
        """Change a parameter from the next step on."""
        self._require_parameter(name)
        if len(set(indices)) == self.num_envs:
            self._adopt(name, self.parameters.for_all(name, value))
        else:
            self._adopt(name, self.parameters.for_some(name, [value] * len(indices), indices))

    def set_attr_each(self, name: str, values: Sequence[Any]) -> None:
        self._require_parameter(name)
        self._adopt(name, self.parameters.for_some(name, values, range(self.num_envs)))

    def call(self, name: str, args: tuple, kwargs: dict, indices: Sequence[int]) -> list[Any]:
        raise AttributeError(f"{self.name} has no method {name!r}; use get_attr for a parameter")

    def _require_parameter(self, name: str) -> None:
        if name not in (names := [*self.definition.parameters, *self.definition.data]):
            hint = suggestion(name, names)
            raise AttributeError(f"{self.name} has no parameter {name!r}; {hint}")

    def _adopt(self, name: str, parameters: Parameters) -> None:
        self._change(name, parameters)
        self.parameters, self._recipe = parameters, replace(self.recipe, kwargs=parameters.shared)

    def _change(self, name: str, parameters: Parameters) -> None:
        """Give the envs these parameters, of which only `name` is new."""
        raise NotImplementedError


class OceanBase(OceanParameters):
    """Those that this process steps."""

    state: Any  # bytes, as an array or a tensor
    block_envs: int  # in one block of the state: 64 for Lanes, 1 for Records

    def __init__(self, definition: Definition, values: Values, batch: Batch) -> None:
        super().__init__(EnvRecipe(EnvSource(definition.name, definition), kwargs=values), batch)
        self.definition = definition

    def snapshot(self) -> bytes:
        self.require_ready("snapshot")
        with self._exclusive():
            return snapshot.pack(self._identity(), [*self._read_memory(), self.parameters.dump()])

    def restore(self, data: bytes) -> None:
        self.require_open()
        sizes = [len(self.state), len(self.batch.slab), -1]
        with self._exclusive():
            *memory, own = snapshot.unpack(data, self._identity(), sizes)
            if len(own) or self.parameters.own:
                self.parameters = self.parameters.loaded(own)
                self._write_params(self.parameters)
            self._write_memory(memory)
        self.started, self._unread = True, None

    def _reset(
        self, seeds: np.ndarray | None, options: dict[str, Any] | None, mask: np.ndarray | None
    ) -> Infos:
        if options:
            raise InvalidValue(
                f"{self.name} takes no reset options; set parameters with env_kwargs"
            )
        self._reset_envs(seeds, mask)
        return []

    def _change(self, name: str, parameters: Parameters) -> None:
        with self._exclusive():
            self._write_params(parameters)

    def _identity(self) -> dict[str, Any]:
        values = self.values
        return {
            "env": self.definition.header.stem,
            "code hash": snapshot.code_hash(self.definition.library.fingerprint),
            "block size": self.block_envs,
            "number of envs": self.num_envs,
            **{f"parameter {name}": values[name] for name in self.definition.parameters},
            **{
                f"hash of {name}": values[name].digest if name in values else None
                for name in self.definition.data
            },
        }

    def _reset_envs(self, seeds: np.ndarray | None, mask: np.ndarray | None) -> None:
        raise NotImplementedError

    def _exclusive(self) -> AbstractContextManager[None]:
        """A context in which no other thread can use the envs."""
        raise NotImplementedError

    def _write_params(self, parameters: Parameters) -> None:
        raise NotImplementedError

    def _read_memory(self) -> list[np.ndarray]:
        """The bytes of the state and of the batch's slab."""
        raise NotImplementedError

    def _write_memory(self, arrays: list[np.ndarray]) -> None:
        raise NotImplementedError
