"""Keeps translations, so that a later process need neither translate nor build.

A program refers to live objects: functions, classes and modules. Each is stored as a way to find it
again, with a fingerprint of all that the compiler may have relied on. Values are not stored, as the
runtime checks those whenever it loads them.
"""

import contextlib
import dataclasses
import enum
import functools
import hashlib
import io
import pickle
import pkgutil
import sys
import types
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from puffer.compiler.back import build
from puffer.compiler.model.kinds import is_global_generator, module_of
from puffer.compiler.model.program import Program
from puffer.util.files import write_atomically

_PARTS = {
    property: ("fget", "fset"),
    staticmethod: ("__func__",),
    classmethod: ("__func__",),
    functools.cached_property: ("func",),
    types.FunctionType: ("__code__",),
}
_BY_ROUTE = (*_PARTS, type, types.CodeType, types.ModuleType, enum.Enum)


class Stale(Exception):
    pass


@functools.cache
def _compiler_digest() -> str:
    digest = hashlib.sha256(
        repr([sys.version, sys.flags.optimize, build.toolchain_digest()]).encode()
    )
    for path in sorted(Path(__file__).parent.rglob("*.py")):
        digest.update(path.read_bytes())
    return digest.hexdigest()


def path_for(description: str) -> Path:
    """`description` need only tell envs apart well enough that they rarely evict each other."""
    key = hashlib.sha256(repr([_compiler_digest(), description]).encode()).hexdigest()[:24]
    return build.folder() / f"{key}.program"


def fingerprint(thing: Any) -> Any:
    if isinstance(thing, types.CodeType):
        constants = [
            fingerprint(one)
            if isinstance(one, types.CodeType)
            else sorted(map(repr, one))
            if type(one) is frozenset
            else repr(one)
            for one in thing.co_consts
        ]
        names = thing.co_names, thing.co_varnames, thing.co_freevars, thing.co_qualname
        shape = thing.co_argcount, thing.co_posonlyargcount, thing.co_kwonlyargcount, thing.co_flags
        return hashlib.sha256(repr([thing.co_code, constants, names, shape]).encode()).hexdigest()[
            :16
        ]
    if isinstance(thing, type):
        own = [
            (
                module_of(base),
                base.__qualname__,
                sorted(name for name in vars(base) if _is_structural(name)),
            )
            for base in thing.__mro__[:-1]
        ]
        fields = [
            (one.name, one.init, one.compare, one.kw_only, one.default is one.default_factory)
            for one in (dataclasses.fields(thing) if dataclasses.is_dataclass(thing) else ())
        ]
        members = repr(dict(getattr(thing, "__members__", {})))
        return (
            own,
            fields,
            members,
            repr(vars(thing).get("_fields")),
            repr(vars(thing).get("__slots__")),
        )
    if isinstance(thing, types.FunctionType):
        return thing.__module__, thing.__code__.co_firstlineno, fingerprint(thing.__code__)
    if isinstance(thing, enum.Enum | types.ModuleType):
        return repr(thing), str(vars(thing).get("__version__"))
    parts = [fingerprint(getattr(thing, name)) for name in _PARTS.get(type(thing), ())]
    return type(thing).__name__, getattr(thing, "__name__", None), parts


def _is_structural(name: str) -> bool:
    """Python adds the others to a class when something first asks for them."""
    return name.startswith("__") and name not in (
        "__annotations__",
        "__slotnames__",
        "__annotations_cache__",
    )


def _found(expected: Any, function: Any, *arguments: Any) -> Any:
    thing = function(*arguments)
    if fingerprint(thing) != expected:
        raise Stale
    return thing


def _read(holder: Any, reader: Any) -> Any:
    return reader.read(holder)


def _with_fingerprint(candidates: list[Any], expected: Any) -> Any:
    return next((one for one in candidates if fingerprint(one) == expected), None)


def _member_of(cls: Any, name: str) -> Any:
    return cls[name]


class _Saver(pickle.Pickler):
    def __init__(self, file: io.BytesIO, program: Program, held: list[Any]) -> None:
        super().__init__(file, pickle.HIGHEST_PROTOCOL)
        self._held, self._held_ids = held, set(map(id, held))
        self._routes: dict[int, tuple[Any, ...]] = {}
        self._modules = {}
        for holder, reader, _ in program.outside:
            if type(holder) is dict:
                if vars(sys.modules[holder["__name__"]]) is not holder:
                    raise Stale
                self._modules[id(holder)] = holder["__name__"]
            self._add(reader.read(holder), (_read, holder, reader))

    def _add(self, thing: Any, route: tuple[Any, ...]) -> None:
        if callable(thing) or isinstance(thing, _BY_ROUTE):
            self._routes.setdefault(id(thing), (thing, *route))
            for name in _PARTS.get(type(thing), ()):
                self._add(getattr(thing, name), (getattr, thing, name))

    def persistent_id(self, thing: Any) -> Any:
        return "" if thing is self._held else self._modules.get(id(thing))

    def reducer_override(self, thing: Any) -> Any:
        module = module_of(thing)
        is_ours = isinstance(thing, type | types.FunctionType | enum.Enum) and module.startswith(
            "puffer.compiler"
        )
        if is_ours or thing is getattr or thing is pkgutil.resolve_name:
            return NotImplemented
        route = self._route_to(thing)
        return NotImplemented if route is None else (_found, (fingerprint(thing), *route))

    def _route_to(self, thing: Any) -> tuple[Any, ...] | None:
        if isinstance(thing, types.ModuleType):
            return pkgutil.resolve_name, f"{thing.__name__}:"
        if isinstance(thing, enum.Enum):
            return _member_of, type(thing), thing.name
        if (
            isinstance(thing, type)
            and module_of(thing) == "builtins"
            and hasattr(types, kind := _TYPE_NAMES.get(thing, ""))
        ):
            return pkgutil.resolve_name, f"types:{kind}"
        if isinstance(thing, type):
            name = f"{thing.__module__}:{thing.__qualname__}"
            with contextlib.suppress(ValueError, AttributeError, ImportError):
                if thing.__module__ in sys.modules and pkgutil.resolve_name(name) is thing:
                    return pkgutil.resolve_name, name
        if id(thing) in self._held_ids and id(thing) not in self._routes:
            return _with_fingerprint, self._held, fingerprint(thing)
        if id(thing) in self._routes:
            return self._routes[id(thing)][1:]
        if isinstance(thing, types.FunctionType):
            return pkgutil.resolve_name, f"{thing.__module__}:{thing.__qualname__}"
        if is_global_generator(getattr(thing, "__self__", None)):
            raise Stale
        return None


_TYPE_NAMES = {kind: name for name, kind in vars(types).items() if isinstance(kind, type)}


def _held(objects: Iterable[Any]) -> list[Any]:
    """The classes and the code among an env's objects, which may have no names to go by."""
    found = {}
    for one in objects:
        own = [one, one.__code__] if isinstance(one, types.FunctionType) else type(one).__mro__
        found.update({id(part): part for part in own})
    return list(found.values())


def save(path: Path, program: Program, extra: Any, objects: Iterable[Any]) -> None:
    """It saves nothing if some object could not be found again. `objects` are an env's."""
    with contextlib.suppress(
        Stale, OSError, KeyError, TypeError, RecursionError, pickle.PicklingError
    ):
        _Saver(file := io.BytesIO(), program, _held(objects)).dump((program, extra))
        write_atomically(path, hashlib.sha256(file.getvalue()).digest() + file.getvalue())


def load(path: Path, objects: Iterable[Any]) -> tuple[Program, Any] | None:
    class Loader(pickle.Unpickler):
        def persistent_load(self, name: str) -> Any:
            return vars(sys.modules[name]) if name else _held(objects)

    try:
        data = path.read_bytes()
        if hashlib.sha256(data[32:]).digest() != data[:32]:
            return None
        found: tuple[Program, Any] = Loader(io.BytesIO(data[32:])).load()
    except Exception:  # the env's code may have changed in any way
        return None
    return found
