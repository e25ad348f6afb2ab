"""How a flat row of actions becomes a value of the env's own space, as plain data."""

import functools
import json
import math
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from puffer.errors import InvalidValue


@dataclass(frozen=True)
class ActionForm:
    """A part of an action. Its columns in the flat row start at `first`.

    A "text" has an index into `letters` for each position, and any larger one ends it. A "oneof"
    has the index of one of its `parts`.
    """

    kind: str  # "array", "text", "dict", "tuple" or "oneof"
    key: Any = None  # in its parent
    first: int = 0
    shape: tuple[int, ...] = ()
    dtype: str = "int64"
    starts: tuple[int, ...] = ()  # for integers: what each index counts from
    letters: str = ""
    parts: tuple["ActionForm", ...] = ()

    def text(self) -> str:
        return json.dumps(asdict(self), default=str)

    @classmethod
    @functools.lru_cache  # a policy asks at every step
    def parse(cls, text: str) -> "ActionForm":
        def built(entries: dict[str, Any]) -> "ActionForm":
            lists: Any = {k: tuple(v) for k, v in entries.items() if isinstance(v, list)}
            return cls(**entries | lists)

        return json.loads(text, object_hook=built)

    def own(self, rows: np.ndarray) -> Any:
        """From [n][columns] to a batch as Gymnasium has them."""
        if self.kind == "dict":
            return {part.key: part.own(rows) for part in self.parts}
        if self.kind == "tuple":
            return tuple(part.own(rows) for part in self.parts)
        values = rows[:, self.first : self.first + math.prod(self.shape)]
        if self.kind == "oneof":
            chosen = zip(values[:, 0].astype(int).tolist(), rows[:, None], strict=True)
            return tuple((index, _only(self.parts[index], row)) for index, row in chosen)
        if self.kind == "text":
            ends = np.cumsum(values >= len(self.letters), axis=1) == 0
            kept = (row[mask].astype(int) for row, mask in zip(values, ends, strict=True))
            return tuple("".join(self.letters[index] for index in row) for row in kept)
        if self.starts:
            values = values.astype(np.int64).astype(self.dtype) + np.array(self.starts, self.dtype)
        return values.astype(self.dtype).reshape(len(rows), *self.shape)

    def fill(self, value: Any, rows: np.ndarray) -> None:
        """The inverse of `own`, into float64 rows."""
        for path, part in self.leaves():
            array = value
            for key in path:
                array = array[key]
            array = np.asarray(array, np.float64).reshape(len(rows), math.prod(part.shape))
            rows[:, part.first :][:, : array.shape[1]] = array - np.array(part.starts or 0, float)

    def require_within(self, columns: int) -> None:
        """For one that was read from a file."""
        size, kind = math.prod(self.shape), np.dtype(self.dtype).kind
        is_container = self.kind in ("dict", "tuple")
        if kind not in "biuf" or not (is_container or 0 <= self.first <= columns - size):
            raise InvalidValue("its action's parts do not fit their row")
        for part in self.parts:
            part.require_within(columns)

    def leaves(self, path: tuple[Any, ...] = ()) -> Iterator[tuple[tuple[Any, ...], "ActionForm"]]:
        if self.kind in ("text", "oneof"):
            raise InvalidValue("an action with a Text or a OneOf has no arrays; use its flat rows")
        if self.kind == "array":
            yield path, self
        for part in self.parts:
            yield from part.leaves((*path, part.key))


def _only(form: ActionForm, row: np.ndarray) -> Any:
    """The one action in a batch of one."""
    if form.kind == "dict":
        return {part.key: _only(part, row) for part in form.parts}
    if form.kind == "tuple":
        return tuple(_only(part, row) for part in form.parts)
    return form.own(row)[0]
