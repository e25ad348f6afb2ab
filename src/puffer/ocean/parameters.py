"""The parameters of a batch of Ocean envs: those that they share, and those that differ."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NoReturn

import numpy as np

from puffer.core.batch import aligned_zeros
from puffer.errors import InvalidValue
from puffer.ocean.definition import Definition, Values


@dataclass(frozen=True, eq=False)
class Parameters:
    """A change gives new `Parameters`, or an error if it would alter the envs' shape or spaces."""

    definition: Definition
    num_envs: int
    shared: Values  # with the last value that every env had of each parameter
    own: Mapping[str, np.ndarray] = field(default_factory=dict)  # float64, where the envs differ

    def read(self, name: str, indices: Sequence[int]) -> list[Any]:
        if name in self.own:
            kind = type(self.shared[name])
            return [kind(value) for value in self.own[name][list(indices)]]
        if name in self.definition.data:
            return [self.shared[name].array.view() if name in self.shared else None] * len(indices)
        return [self.shared[name]] * len(indices)

    def values_of(self, env: int) -> Values:
        return self.shared | {name: self.read(name, [env])[0] for name in self.own}

    def packed_for(self, env: int) -> np.ndarray:
        return self.definition.packed(self.values_of(env))

    def for_all(self, name: str, value: Any) -> "Parameters":
        if name in self.definition.parameters:
            return self._with(name, np.array([self._checked(name, value)], float))
        changed = replace(self, shared=self.definition.values({**self.shared, name: value}))
        self.definition.spec(changed.shared)  # it may be a required array that has been taken away
        return self._if_it_fits(name, changed)

    def for_some(self, name: str, values: Sequence[Any], indices: Sequence[int]) -> "Parameters":
        if name in self.definition.data:
            raise InvalidValue(
                f"all {self.definition.name} envs share the array {name}; set it for all at once, "
                "and let a parameter choose each env's part"
            )
        column = np.full(self.num_envs, self.own.get(name, self.shared[name]), float)
        column[list(indices)] = [self._checked(name, value) for value in values]
        return self._with(name, column)

    def words(self, block_envs: int) -> np.ndarray | None:
        """The bytes of a pf_world's `own_params`; None if the envs share every parameter."""
        if not self.own:
            return None
        count, blocks = len(self.definition.parameters), -(-self.num_envs // block_envs)
        rows = np.zeros((blocks * block_envs, count), np.int32)
        rows[: self.num_envs] = self._rows().view(np.int32)[:, :count]
        words = aligned_zeros(rows.nbytes)
        words.view(np.int32)[:] = rows.reshape(blocks, block_envs, count).swapaxes(1, 2).ravel()
        return words

    def dump(self) -> np.ndarray:
        """For a snapshot: no bytes if the envs share every parameter, and else a column of each."""
        names = self.definition.parameters if self.own else ()
        columns = [np.full(self.num_envs, self.own.get(k, self.shared[k]), "<f8") for k in names]
        return np.array(columns).reshape(-1).view(np.uint8)

    def loaded(self, dumped: np.ndarray) -> "Parameters":
        """With the envs' own parameters from a `dump` of envs that had the same shared ones."""
        names = self.definition.parameters
        if len(dumped) not in (0, 8 * self.num_envs * len(names)):
            raise InvalidValue("the snapshot is of other envs: its size differs")
        columns = zip(names, dumped.copy().view("<f8").reshape(-1, self.num_envs), strict=False)
        return replace(self, own={k: one for k, one in columns if (one != self.shared[k]).any()})

    def _checked(self, name: str, value: Any) -> int | float:
        parameter = self.definition.parameters[name]
        checked = parameter.checked(value, self.definition.name)
        if parameter.type == "Size" and checked != self.shared[name]:
            self._refuse(name)
        return checked

    def _with(self, name: str, column: np.ndarray) -> "Parameters":
        others = {key: own for key, own in self.own.items() if key != name}
        if (column != column[0]).any():
            return self._if_it_fits(name, replace(self, own=others | {name: column}))
        shared = self.shared | {name: type(self.shared[name])(column[0])}
        return self._if_it_fits(name, replace(self, shared=shared, own=others))

    def _if_it_fits(self, name: str, changed: "Parameters") -> "Parameters":
        before, library = self.definition.packed(self.shared), self.definition.library
        if library.first_misfit(before, changed._rows()) is not None:  # noqa: SLF001
            self._refuse(name)
        return changed

    def _rows(self) -> np.ndarray:
        """The bytes of each env's `Params`, or just one row if they are all the same."""
        rows = np.tile(self.definition.packed(self.shared), (self.num_envs if self.own else 1, 1))
        for word, (name, parameter) in enumerate(self.definition.parameters.items()):
            if name in self.own:
                view = rows.view(np.float32 if parameter.type == "float" else np.int32)
                view[:, word] = self.own[name]
        return rows

    def _refuse(self, name: str) -> NoReturn:
        raise InvalidValue(
            f"{self.definition.name}'s {name} sets the envs' shape or spaces; "
            "make new envs to change it"
        )
