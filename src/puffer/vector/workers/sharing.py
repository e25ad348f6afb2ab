"""Objects that envs share with the script. Workers have copies, so a change does not get across.

Most such objects never change, so they are no reason to give up workers. They are watched instead.
"""

import contextlib
import dis
import functools
import gc
import sys
import time
import types
import warnings
import zlib
from collections import deque
from collections.abc import Sequence
from typing import Any

import cloudpickle
import gymnasium
import numpy as np

MAX_SEARCHED, MAX_PARTS = 2000, 500  # objects in an env, nearest first, and in any one of them
# Looking for changes may take this many seconds, and then this share of the time.
FREE_SECONDS, TIME_SHARE = 0.005, 0.002

# By the id of a copy: that copy, which keeps the id in use, and its original. A class is both.
Originals = dict[int, tuple[Any, Any]]

_CODE = (type, types.FunctionType)
# An env's spec holds its arguments only as a record, and a space changes whenever it is sampled.
_IGNORED = (types.ModuleType, gymnasium.envs.registration.EnvSpec, gymnasium.Space)
_NOT_SEARCHED = (int, float, str, bytes, types.NoneType, np.generic, np.dtype, *_IGNORED)


def held_objects(holder: object, creator: object, originals: Originals) -> list[Any]:
    """The originals of what `holder`'s envs have kept from their `creator`, which is a copy."""
    found, seen, queue = [], {id(holder)}, deque(_parts(holder))
    while queue and len(seen) < MAX_SEARCHED:
        value = queue.popleft()
        if id(value) in seen or isinstance(value, _NOT_SEARCHED):
            continue
        seen.add(id(value))
        if type(value) is list and len(value) == 1 and value[0] is creator:
            continue  # the holder's own record: what only builds an env is not shared with it
        if isinstance(value, _CODE) and _is_imported(value):
            continue
        if id(value) in originals:
            found.append(originals[id(value)][1])
        elif not isinstance(value, type):
            queue += _parts(value)[:MAX_PARTS]
    return found


def _parts(value: Any) -> list[Any]:
    if isinstance(value, types.FunctionType):
        return _variables(value)
    if isinstance(value, np.ndarray):
        return [value.base]
    return gc.get_referents(value)


def _is_imported(value: type | types.FunctionType) -> bool:
    """Whether a worker gets it from its module, rather than as a copy."""
    found: Any = None if value.__module__ == "__main__" else sys.modules.get(value.__module__)
    for name in value.__qualname__.split("."):
        found = getattr(found, name, None)
    return found is value or value.__module__ == "builtins"


def _variables(function: types.FunctionType) -> list[Any]:
    """The values that it takes from outside itself."""
    values = [function.__globals__.get(name) for name in _global_names(function.__code__)]
    for cell in function.__closure__ or ():
        with contextlib.suppress(ValueError):  # an empty one
            values.append(cell.cell_contents)
    return [*values, function.__defaults__]


@functools.lru_cache(maxsize=1024)
def _global_names(code: types.CodeType) -> list[str]:
    names = [one.argval for one in dis.get_instructions(code) if one.opname == "LOAD_GLOBAL"]
    inner = [one for one in code.co_consts if isinstance(one, types.CodeType)]
    return names + [name for one in inner for name in _global_names(one)]


class _Checksum:
    """A file that keeps only a checksum of what is written."""

    value = 0

    def write(self, data: Any) -> None:
        self.value = zlib.crc32(data.raw() if hasattr(data, "raw") else data, self.value)


class _StatePickler(cloudpickle.Pickler):  # type: ignore[misc]
    """Writes what an env could read after it is built. The result is never loaded."""

    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, _IGNORED):
            return tuple, ()
        if not isinstance(value, _CODE) or _is_imported(value):
            return super().reducer_override(value)
        if isinstance(value, types.FunctionType):
            return tuple, (), _variables(value)
        members = [
            member
            for name, member in vars(value).items()
            if name not in ("__init__", "_abc_impl")
            and (isinstance(member, types.FunctionType) or not name.startswith("__"))
        ]
        return tuple, (), [value.__bases__, members]


def _checksum(value: Any) -> int | None:
    file = _Checksum()
    try:
        _StatePickler(file).dump(value)
    except Exception:  # it may have come to hold something that cannot be pickled
        return None
    return file.value


class ChangeWatch:
    """Warns once if one of `objects` changes. `message` has a {} for that object."""

    def __init__(self, objects: Sequence[Any], message: str) -> None:
        self._checksums = [(one, _checksum(one)) for one in objects]
        self._message = message
        self._due = time.monotonic() - FREE_SECONDS / TIME_SHARE
        self._has_skipped = False

    def poll(self) -> None:
        """Check, unless checks have had their share of the time."""
        start = time.monotonic()
        self._has_skipped = start < self._due
        if not self._has_skipped:
            self.check()
            earliest = start - FREE_SECONDS / TIME_SHARE
            self._due = max(self._due, earliest) + (time.monotonic() - start) / TIME_SHARE

    def catch_up(self) -> None:
        """Check, if the last poll did not."""
        if self._has_skipped:
            self._has_skipped = False
            self.check()

    def check(self) -> None:
        for value, checksum in self._checksums:
            if _checksum(value) != checksum:
                self._checksums = []
                warnings.warn(self._message.format(_described(value)), stacklevel=1)
                return


def _described(value: Any) -> str:
    if isinstance(value, _CODE):
        return f"a variable that {value.__name__} uses"
    return f"an object of type {type(value).__name__}"


def watch_in_script(objects: Sequence[Any]) -> ChangeWatch:
    return ChangeWatch(
        objects,
        'the script has changed {}, but backend="auto" put the envs in workers, whose copies stay '
        'as they were. Use backend="serial", or make the change with `set_attr` or `call` and use '
        'backend="multiprocessing"',
    )


def watch_in_worker(objects: Sequence[Any]) -> ChangeWatch:
    return ChangeWatch(
        objects,
        'an env has changed {}, but backend="auto" put the envs in workers, so the script and the '
        'other workers do not see that. Use backend="serial" if they should, and '
        'backend="multiprocessing" if not',
    )
