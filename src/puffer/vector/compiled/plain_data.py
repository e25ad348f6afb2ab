"""Writes twins as data that JSON can hold, and reads that back. It holds no code."""

import collections
import random
import types
from typing import Any

import numpy as np
from gymnasium import Space

from puffer.compiler.model.kinds import (
    MISSING,
    SCALARS,
    is_borrowed,
    is_named_tuple,
    module_of,
    owner_of,
)
from puffer.compiler.runtime import generators
from puffer.compiler.runtime._machine import set_table, table_of
from puffer.emulation import access
from puffer.errors import InvalidValue
from puffer.vector.compiled import physics
from puffer.vector.compiled.names import Names
from puffer.vector.compiled.sharing import objects_in
from puffer.vector.compiled.twins import Twins

MOST_OBJECTS = 1_000_000
MOST_BYTES = 256 << 20
_PLAIN = (bool, int, str, types.NoneType)
_MAPPINGS = {
    kind.__name__: kind
    for kind in (dict, collections.OrderedDict, collections.Counter, collections.defaultdict)
}
_GENERATORS = {
    kind.__name__: kind for kind in (np.random.Generator, np.random.RandomState, random.Random)
}
_STAND_INS = ("np_random", "py_random", "entropy")
_KEPT = ["kept"]  # the receiving env keeps its own
_OF_LIVES = ("alive", "listed_dead", "mover")


class Unsavable(Exception):
    pass


class Writer:
    """An object is a list: what it is, and then its parts. One met before is its number."""

    def __init__(self, twins: Twins) -> None:
        self._twins, self._names = twins, Names(twins)
        self.blobs: dict[bytes, int] = {}
        self._seen: dict[int, tuple[int, Any]] = {}
        self._functions: dict[str, Any] = {}
        self._objects = self._bytes = 0
        self._env: Any = None

    def env(self, i: int) -> list[Any]:
        root, stepper = self._twins.roots[i], self._twins.steppers[i]
        layers = list(access.layers(self._twins.group.envs[i]))
        self._env = layers[0]
        self._seen = {id(layer): (place, layer) for place, layer in enumerate(layers)}
        self._functions = {}
        own = [[self._names.of(type(layer)), self._fields(layer, True)] for layer in layers]
        stand_ins = {
            name: self._value(vars(root)[name]) for name in _STAND_INS if name in vars(root)
        }
        saved = [own, stand_ins, stepper.totals.tolist(), self._value(stepper.start)]
        if lives := getattr(stepper, "lives", None):
            saved.append({name: self._value(getattr(lives, name)) for name in _OF_LIVES})
        return saved

    def _fields(self, holder: Any, is_layer: bool = False) -> dict[str, Any]:
        classes = type(holder).__mro__[:-1]
        if any(
            base.__flags__ & 1 << 8 or vars(base).get("__slots__")
            for base in classes
            if base is not types.SimpleNamespace
        ):
            raise Unsavable(f"it holds a {type(holder).__name__}")
        return {
            name: _KEPT if is_layer and self._is_for_drawing(value) else self._value(value)
            for name, value in vars(holder).items()
        }

    def _is_for_drawing(self, value: Any) -> bool:
        """Whether it is a canvas, a font or the like that no step has a use for."""
        atoms = self._twins.program.tags.atoms.values()
        is_pygame = module_of(type(value)).partition(".")[0] == "pygame"
        return is_pygame and not any(atom.cls is type(value) for atom in atoms)

    def _blob(self, data: bytes) -> int:
        self._bytes += 0 if data in self.blobs else len(data) * 4 // 3  # as base64
        if self._bytes > MOST_BYTES:
            raise Unsavable(f"it holds more than {MOST_BYTES >> 20} MB")
        return self.blobs.setdefault(data, len(self.blobs))

    def _value(self, value: Any) -> Any:
        cls = type(value)
        if cls in _PLAIN or (cls is float and value == value):
            return value
        self._objects += 1
        if self._objects > MOST_OBJECTS:
            raise Unsavable(f"it holds more than {MOST_OBJECTS:,} objects")
        if cls in SCALARS or cls in (bytes, np.str_, np.bytes_):
            own = np.array(value, f"S{len(value) or 1}") if cls is bytes else np.array(value)
            return [
                cls.__name__ if cls in (float, bytes) else "scalar",
                own.dtype.str,
                self._blob(value if cls is bytes else own.tobytes()),
            ]
        if isinstance(value, np.dtype) and not value.names:
            return ["dtype", value.str]
        if cls in (range, slice):
            return [cls.__name__, *map(self._value, (value.start, value.stop, value.step))]
        if cls is tuple or is_named_tuple(cls):
            return [
                "tuple",
                None if cls is tuple else self._names.of(cls),
                list(map(self._value, value)),
            ]
        if id(value) in self._seen:
            return ["again", self._seen[id(value)][0]]
        if name := self._names.of(value):
            self._require_no_state(value, name)
            return ["named", name]
        if cls is types.MethodType:
            return ["method", self._value(value.__self__), value.__name__]
        self._seen[id(value)] = len(self._seen), value
        return self._mutable(value)

    def _require_no_state(self, value: Any, name: str) -> None:
        if isinstance(value, types.FunctionType) and id(value) not in self._names.shared:
            held = [cell.cell_contents for cell in value.__closure__ or ()]
            is_layer = [
                isinstance(one, type) or id(one) in self._names.shared or hasattr(one, "unwrapped")
                for one in held
            ]
            is_plain = all(
                own or type(one) in (*_PLAIN, float) or isinstance(one, Space)
                for own, one in zip(is_layer, held, strict=True)
            )
            if not is_plain or self._functions.setdefault(name, value) is not value:
                raise Unsavable(f"its function {value.__qualname__} holds state")

    def _mutable(self, value: Any) -> list[Any]:
        cls, each = type(value), self._value
        if physics.is_model(value) or physics.is_data(value):
            if not physics.can_restore():
                raise Unsavable(f"MuJoCo {physics.version()} cannot copy its data; upgrade it")
            model = each(value.model) if physics.is_data(value) else None
            return [
                "mujoco",
                physics.version(),
                list(map(self._blob, physics.pieces_of(value))),
                model,
            ]
        if cls is np.ndarray and not value.dtype.hasobject and not value.dtype.names:
            if is_borrowed(value) and (
                found := physics.parent_of(value, objects_in(self._env).values())
            ):
                struct, name = found
                offset = value.ctypes.data - getattr(struct, name).ctypes.data
                parent = ["mujoco array", each(struct), name]
                return ["view", value.dtype.str, value.shape, parent, offset, value.strides]
            owner = owner_of(value)
            if owner is value or not owner.flags.c_contiguous:
                order = "F" if value.flags.f_contiguous and not value.flags.c_contiguous else "C"
                return [
                    "array",
                    value.dtype.str,
                    value.shape,
                    order,
                    self._blob(value.tobytes(order)),
                ]
            offset = value.ctypes.data - owner.ctypes.data
            return ["view", value.dtype.str, value.shape, each(owner), offset, value.strides]
        if cls in (list, collections.deque):
            return [cls.__name__, getattr(value, "maxlen", None), list(map(each, value))]
        if cls in _MAPPINGS.values():
            factory = each(getattr(value, "default_factory", None))
            return [cls.__name__, factory, [[each(key), each(item)] for key, item in value.items()]]
        if cls in (set, frozenset):
            hashes, keys, finger = table_of(value)
            table = [
                [each(key)] if key is not MISSING else own
                for own, key in zip(hashes, keys, strict=True)
            ]
            return [cls.__name__, table, finger]
        if cls in _GENERATORS.values() and (state := generators.state_of(value)):
            return [cls.__name__, self._blob(state)]
        if not hasattr(value, "__dict__"):
            raise Unsavable(f"it holds a {cls.__name__}")
        return ["object", self._names.of(cls), self._fields(value)]


class Reader:
    def __init__(self, twins: Twins, blobs: list[bytes]) -> None:
        self._twins, self._blobs, self._names = twins, blobs, Names(twins)
        self._known: dict[str | None, Any] = {}
        self._seen: list[Any] = []

    def env(self, i: int, saved: list[Any]) -> tuple[list[Any], np.ndarray, Any]:
        root, (own, stand_ins, totals, start, *lives) = self._twins.roots[i], saved
        stepper, layers = self._twins.steppers[i], list(access.layers(self._twins.group.envs[i]))
        self._known, self._seen = self._names.known_to(i), list(layers)
        if [name for name, _ in own] != [self._names.of(type(layer)) for layer in layers]:
            raise InvalidValue("the snapshot is of other envs: their code or their wrappers differ")
        holders = [
            (layer, self._fields(fields, vars(layer)), True)
            for layer, (_, fields) in zip(layers, own, strict=True)
        ]
        holders.append(
            (
                root,
                self._fields({name: stand_ins[name] for name in _STAND_INS if name in vars(root)}),
                False,
            )
        )
        start = self._value(start)
        if hasattr(stepper, "lives"):
            fields = self._fields({name: lives[0][name] for name in _OF_LIVES})
            holders.append((stepper.lives, fields, False))
        return (
            holders,
            np.array(totals, float).reshape(stepper.totals.shape),
            None if start is None else dict(start),
        )

    def _fields(self, fields: dict[str, Any], own: Any = None) -> dict[str, Any]:
        return {
            name: own.get(name) if value == _KEPT else self._value(value)
            for name, value in fields.items()
        }

    def _named(self, name: str) -> Any:
        if name is None or name not in self._known:
            raise InvalidValue(f"the snapshot is of other envs: these have no {name}")
        return self._known[name]

    def _numbers(self, dtype: str, blob: int) -> np.ndarray:
        return np.frombuffer(self._blobs[blob], _plain_dtype(dtype))

    def _value(self, saved: Any) -> Any:
        if type(saved) is not list:
            return saved
        match saved:
            case ["bytes", _, blob]:
                return self._blobs[blob]
            case ["float" | "scalar" as kind, dtype, blob]:
                number = self._numbers(dtype, blob)[0]
                return float(number) if kind == "float" else number
            case ["dtype", dtype]:
                return np.dtype(dtype)
            case ["range" | "slice" as kind, *parts]:
                return (range if kind == "range" else slice)(*map(self._value, parts))
            case ["tuple", name, items]:
                return tuple.__new__(
                    tuple if name is None else self._named(name), map(self._value, items)
                )
            case ["again", number]:
                return self._seen[number]
            case ["named", name]:
                return self._named(name)
            case ["mujoco array", struct, name]:
                return physics.array_of(self._value(struct), name)
            case ["method", holder, name]:
                owner = self._value(holder)
                if name.startswith("__") or not callable(method := getattr(type(owner), name)):
                    raise ValueError(name)
                return types.MethodType(method, owner)
        return self._mutable(saved)

    def _mutable(self, saved: list[Any]) -> Any:
        place, each = len(self._seen), self._value
        self._seen.append(None)

        def made(value: Any) -> Any:
            self._seen[place] = value
            return value

        match saved:
            case ["array", dtype, shape, order, blob]:
                return made(self._numbers(dtype, blob).reshape(shape, order=order).copy(order))
            case ["view", dtype, shape, owner, offset, strides]:
                return made(np.ndarray(shape, _plain_dtype(dtype), each(owner), offset, strides))
            case ["mujoco", version, blobs, model]:
                pieces = [self._blobs[blob] for blob in blobs]
                return made(physics.restored(version, pieces, each(model)))
            case ["list" | "deque" as kind, most, items]:
                value = made([] if kind == "list" else collections.deque(maxlen=most))
                value.extend(map(each, items))
            case ["set" | "frozenset" as kind, table, finger]:
                keys = [each(entry[0]) if type(entry) is list else MISSING for entry in table]
                hashes = [
                    own if key is MISSING else hash(key)
                    for own, key in zip(table, keys, strict=True)
                ]
                members = [key for key in keys if key is not MISSING]
                value = made(set() if kind == "set" else frozenset(members))
                if members or kind == "set":
                    set_table(value, hashes, keys, finger)
                if not all(key in value for key in members):  # strings hash anew in each process
                    value = made(type(value)(members))
            case ["object", name, fields]:
                cls = self._named(name)
                value = made(cls() if cls is types.SimpleNamespace else object.__new__(cls))
                vars(value).update(self._fields(fields))
            case [kind, blob] if kind in _GENERATORS:
                value = made(generators.new_generator(_GENERATORS[kind]))
                generators.set_state(value, self._blobs[blob])
            case [kind, factory, pairs]:
                value = made(_MAPPINGS[kind]())
                if kind == "defaultdict":
                    value.default_factory = each(factory)
                for key, item in pairs:
                    key = each(key)
                    value[key] = each(item)
            case _:
                raise ValueError(saved[0])
        return value


def _plain_dtype(text: str) -> np.dtype:
    if (dtype := np.dtype(text)).hasobject:
        raise ValueError(text)
    return dtype
