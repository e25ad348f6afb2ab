"""Finds the objects that an env shares with the script or with other envs."""

import gc
import types
from collections.abc import Iterable
from typing import Any

import numpy as np

from puffer.compiler.model.kinds import module_of

_PLAIN = frozenset([int, float, bool, str, bytes, types.NoneType])
_NOT_ENTERED = (type, types.ModuleType, types.CodeType, types.BuiltinFunctionType, types.FrameType)
_MOST_OBJECTS = 2_000_000


def objects_in(root: Any) -> dict[int, Any]:
    """All that `root` holds, by id. The classes and modules that it refers to are not entered."""
    found, pending = {id(root): root}, [root]
    for holder in pending:
        if len(found) > _MOST_OBJECTS:
            break
        for part in _parts(holder):
            if type(part) not in _PLAIN and id(part) not in found:
                found[id(part)] = part
                if not isinstance(part, _NOT_ENTERED):
                    pending.append(part)
    return found


def _parts(holder: Any) -> Iterable[Any]:
    if isinstance(holder, types.FunctionType):
        return [holder.__closure__, holder.__defaults__, holder.__kwdefaults__]
    if isinstance(holder, np.ndarray):
        return [holder.base]
    return () if module_of(type(holder)) == "logging" else gc.get_referents(holder)


def in_common(first: dict[int, Any], second: dict[int, Any]) -> dict[int, Any]:
    """An object that two envs were built with came from outside them."""
    return {key: one for key, one in first.items() if key in second}
