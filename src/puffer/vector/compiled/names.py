"""Names for what a snapshot does not hold: classes, functions, and objects that the script shares.

A name may only stand for an object that the receiving envs already refer to.
"""

import enum
import hashlib
import logging
import types
from typing import Any

import numpy as np
from gymnasium.envs.registration import EnvSpec

from puffer.compiler.cache import fingerprint
from puffer.compiler.model.kinds import is_known, module_of
from puffer.vector.compiled.sharing import objects_in
from puffer.vector.compiled.twins import Twins


class Names:
    """A name changes with the code or the data behind it."""

    def __init__(self, twins: Twins) -> None:
        self._twins, self._by_id = twins, dict[int, tuple[Any, str]]()
        self.shared = {
            key: f"shared {i} {type(one).__name__}"
            for i, (key, one) in enumerate(twins.shared.items())
        }
        self._objects = dict(twins.shared)
        for holder, reader, _ in twins.program.outside:
            if not is_known(value := reader.read(holder)) and id(value) not in self.shared:
                stem = f"outside {getattr(holder, '__qualname__', '')} {reader}"
                for i, (key, one) in enumerate(objects_in(value).items()):
                    self.shared.setdefault(key, f"{stem} {i} {type(one).__name__}")
                    self._objects[key] = one

    def of(self, thing: Any) -> str | None:
        if id(thing) not in self._by_id:
            if (name := self._new(thing)) is None:
                return None
            self._by_id[id(thing)] = thing, name
        return self._by_id[id(thing)][1]

    def known_to(self, i: int) -> dict[str | None, Any]:
        """What env `i` may be given."""
        held = [*objects_in(self._twins.roots[i].env).values(), *self._twins.program.tags.known]
        classes = {type(one) for one in held} | {
            one.cls for one in self._twins.program.tags.atoms.values()
        }
        classes |= {one for one in held if isinstance(one, type)}
        enums = [cls for cls in classes if isinstance(cls, enum.EnumType)]
        members: list[Any] = [member for cls in enums for member in cls]
        return {self.of(one): one for one in [*held, *classes, *members, *self._objects.values()]}

    def _new(self, thing: Any) -> str | None:
        if isinstance(thing, type):
            functions = [
                one
                for base in thing.__mro__
                for one in vars(base).values()
                if isinstance(one, types.FunctionType)
            ]
            return f"class {thing.__qualname__} {_code_digest(functions)}"
        if isinstance(thing, types.FunctionType):
            return f"function {thing.__qualname__} {_code_digest([thing])}"
        if isinstance(thing, enum.Enum | types.ModuleType | logging.Logger | np.ufunc):
            return f"{type(thing).__name__} {getattr(thing, 'name', None) or thing.__name__}"  # type: ignore[union-attr]
        if isinstance(thing, EnvSpec):
            return f"spec {thing.id} {len(thing.additional_wrappers)} {thing.max_episode_steps}"
        if hasattr(type(thing), "iloc") and module_of(type(thing)).startswith("pandas"):
            from pandas.util import hash_pandas_object

            return f"table {thing.shape} {_digest(hash_pandas_object(thing).to_numpy().tobytes())}"
        if callable(thing) and is_known(thing):
            return f"builtin {getattr(thing, '__qualname__', '')}"
        return (
            None if isinstance(thing, tuple | frozenset | np.dtype) else self.shared.get(id(thing))
        )


def _code_digest(functions: list[types.FunctionType]) -> str:
    """Puffer's own wrappers are left out, so that a snapshot outlasts a new release."""
    others = [one for one in functions if not module_of(one).startswith("puffer.")]
    return _digest([fingerprint(one.__code__) for one in others])


def _digest(value: Any) -> str:
    return hashlib.sha256(repr(value).encode()).hexdigest()[:16]
