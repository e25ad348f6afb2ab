"""What Ocean's engines have in common on a CPU and on a GPU."""

from collections.abc import Sequence
from contextlib import AbstractContextManager
from dataclasses import replace
from typing import Any

import numpy as np

from puffer.core.batch import Batch
from puffer.core.engine import Engine, Infos
from puffer.core.recipe import EnvRecipe, EnvSource
from puffer.errors import InvalidValue, suggestion
from puffer.ocean import snapshot
from puffer.ocean.definition import Definition, Values


class OceanParameters(Engine):
    """Envs written in C. Their attributes are their parameters, which all of them share."""

    seed_bits = 64
    definition: Definition

    @property
    def values(self) -> Values:
        """Every parameter, as it is now."""
        return self.recipe.kwargs

    def get_attr(self, name: str, indices: Sequence[int]) -> list[Any]:
        self._require_parameter(name)
        return [self.values[name]] * len(indices)

    def set_attr(self, name: str, value: Any, indices: Sequence[int]) -> None:
        """Change a parameter for every env, from the next step on."""
        self._require_parameter(name)
        if len(set(indices)) != self.num_envs:
            raise InvalidValue(f"all {self.name} envs share their parameters; leave out `indices`")
        definition, before = self.definition, self.values
        values = definition.values({**before, name: value})
        if values != before and (
            definition.parameters[name].type == "Size"
            or definition.spec(values) != replace(self.batch.spec, device=None)
            or definition.shape(values) != definition.shape(before)
        ):
            raise InvalidValue(
                f"{self.name}'s {name} sets the envs' shape; make new envs to change it"
            )
        self._change(name, values)
        self._recipe = replace(self.recipe, kwargs=values)

    def call(self, name: str, args: tuple, kwargs: dict, indices: Sequence[int]) -> list[Any]:
        raise AttributeError(f"{self.name} has no method {name!r}; use get_attr for a parameter")

    def _require_parameter(self, name: str) -> None:
        if name not in self.values:
            hint = suggestion(name, self.values)
            raise AttributeError(f"{self.name} has no parameter {name!r}; {hint}")

    def _change(self, name: str, values: Values) -> None:
        """Give the envs these values, of which only the one for `name` is new."""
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
            return snapshot.pack(self._identity(), self._read_memory())

    def restore(self, data: bytes) -> None:
        self.require_open()
        sizes = [len(self.state), len(self.batch.slab)]
        with self._exclusive():
            self._write_memory(snapshot.unpack(data, self._identity(), sizes))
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

    def _change(self, name: str, values: Values) -> None:
        with self._exclusive():
            self._write_params(self.definition.packed(values))

    def _identity(self) -> dict[str, Any]:
        return {
            "env": self.definition.header.stem,
            "code hash": snapshot.code_hash(self.definition.library.fingerprint),
            "block size": self.block_envs,
            "number of envs": self.num_envs,
            **{f"parameter {name}": value for name, value in self.values.items()},
        }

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
