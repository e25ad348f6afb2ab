"""MuJoCo's model and data. Their arrays are read and written where MuJoCo has them."""

import inspect
from collections.abc import Iterator
from typing import Any, NamedTuple

import mujoco
import numpy as np

from puffer.compiler.front.interpreter import Interpreter
from puffer.compiler.front.registry import add_methods, macro, static
from puffer.compiler.front.values import Single, Value
from puffer.compiler.library.arrays.core import foreign_array
from puffer.compiler.library.intrinsics import (
    ABSENT,
    assume,
    c,
    changed,
    is_array,
    is_number,
    need,
    place_of,
    pure,
    upto,
    whole,
)
from puffer.compiler.library.tuples import span_of
from puffer.compiler.model import mujoco_readers as readers
from puffer.compiler.model.readers import Attribute, Derived

_COUNTS = ("ncon", "nefc", "ne", "nf", "nl")
_KINDS = (
    "actuator body cam camera eq equality geom hfield jnt joint key keyframe light mat material "
    "mesh numeric pair sensor site ten tendon"
)


@macro
def attribute(cx: Interpreter, holder: Single, name: Value) -> Value:
    """It must not be one that a call into MuJoCo changes."""
    cx.headers.add("compiled/mujoco.h")
    cx.read_outside(mujoco, Attribute("__version__"))
    return cx.read(holder, Attribute(name.constant))


@macro
def derived(cx: Interpreter, holder: Single, function: Value, *arguments: Single) -> Value:
    """What a reader makes of constants. The last may be one of a few strings."""

    def read(last: Any) -> Value:
        own = (*(one.constant for one in arguments[:-1]), last)
        return cx.read(holder, Derived(function.constant, own, readers.unchanging))

    last = arguments[-1]
    return read(last.constant) if last.is_constant else cx.split_text(last, read)


@macro
def _is_listed(cx: Interpreter, key: Single) -> bool:
    return key.is_constant or bool(getattr(key.atom, "options", None))


def address(struct: Any) -> Any:
    return attribute(struct, "_address")


def _element_method(kind: str) -> Any:
    def method(self: Any, id: Any = ABSENT, name: Any = ABSENT) -> Any:
        key = id if name is ABSENT else name
        if _is_listed(key):
            found = derived(self, readers.element, kind, whole(key) if is_number(key) else key)
            need(found is not None, "the model has no such element")
            return found if found is not None else need(False, "")
        found = derived(self, readers.elements, kind)
        if is_number(key):
            need(whole(key) >= 0, "an id is negative")
            return found[whole(key)]
        for one in found:
            if key and one.name == key:
                return one
        return need(False, "the model has no such element")

    return method


def _field(name: str, read: Any) -> property:
    def assign(self: Any, value: Any) -> None:
        target = read(self)
        assume(is_array(target), "setting MuJoCo's " + name)
        need(is_number(value) or np.shape(value) == target.shape, "the shapes do not match")
        target[...] = value

    return property(read, assign)


def _fixed(name: str) -> property:
    return _field(name, lambda self: attribute(self, name))


def _of_data(name: str) -> property:
    def read(self: Any) -> Any:
        array = derived(self, readers.lasting_array, name)
        assume(array is not None, "MuJoCo's data." + name)
        return array

    return _field(name, read)


def _count(name: str) -> property:
    return property(lambda self: c(int, "PC_DATA({0})->" + name, address(self)))


def _set_time(data: Any, time: Any) -> None:
    c(None, "pc_will_write(t, {0}, &PC_DATA({1})->time, 8)", changed(data), address(data))
    c(None, "PC_DATA({0})->time = {1}", address(data), float(time))


class _Place(NamedTuple):
    address: Any


class Contact(_Place):
    __slots__ = ()


class _Span(NamedTuple):
    address: Any
    length: Any


class Contacts(_Span):
    __slots__ = ()

    def __len__(self: Any) -> Any:
        return self.length

    def __getitem__(self: Any, index: Any) -> Any:
        if not isinstance(index, slice):
            assume(whole(index) >= 0, "a contact that is counted from the end")
            return Contact(_contact_at(self, place_of(index, self.length)))
        start, step, count = span_of(index, self.length)
        assume(step == 1, "a slice of contacts that has a step")
        return Contacts(_contact_at(self, start), count)

    def __iter__(self: Any) -> Iterator[Any]:
        for i in upto(self.length):
            yield Contact(_contact_at(self, i))


def _contact_at(contacts: Any, place: Any) -> Any:
    return pure(int, "(int64_t)(PC_CONTACT({0}) + {1})", contacts.address, place)


def _contacts(data: Any) -> Any:
    return Contacts(c(int, "(int64_t)PC_DATA({0})->contact", address(data)), data.ncon)


@static
def _contact_format(name: str) -> Any:
    """A field's dtype, and its shape in one contact."""
    sample = getattr(mujoco.MjContact(), name)
    return np.dtype(np.int32) if type(sample) is int else np.asarray(sample).dtype, np.shape(sample)


def _contact_array(holder: Any, name: Any, lead: Any, strides: Any) -> Any:
    dtype, shape = _contact_format(name)
    start = pure(int, "(int64_t)&PC_CONTACT({0})->" + name, holder.address)
    return foreign_array(dtype, start, lead + shape, strides + (dtype.itemsize,) * len(shape))


def _of_contact(name: str) -> property:
    def read(self: Any) -> Any:
        array = _contact_array(self, name, (), ())
        return array if array.ndim else array.item()

    return property(read)


def _of_contacts(name: str) -> property:
    def read(self: Any) -> Any:
        return _contact_array(self, name, (self.length,), (pure(int, "sizeof(mjContact)"),))

    return property(read)


def _fields_of(cls: type) -> list[str]:
    return [name for name, member in vars(cls).items() if isinstance(member, property)]


def _register() -> None:
    structs = dict(inspect.getmembers(mujoco._structs, inspect.isclass))  # noqa: SLF001
    for label, cls in structs.items():
        if label in ("MjModel", "MjOption", "MjStatistic") or label.endswith("Views"):
            add_methods(f"mujoco.{label}", {name: _fixed(name) for name in _fields_of(cls)})
    of_data = {name: _of_data(name) for name in _fields_of(mujoco.MjData)}
    of_data |= {name: _count(name) for name in _COUNTS}
    of_data |= {
        "model": _fixed("model"),
        "contact": property(_contacts),
        "time": property(lambda self: c(float, "PC_DATA({0})->time", address(self)), _set_time),
    }
    add_methods("mujoco.MjData", of_data)
    for cls in (mujoco.MjModel, mujoco.MjData):
        methods = {kind: _element_method(kind) for kind in _KINDS.split() if hasattr(cls, kind)}
        add_methods(f"mujoco.{cls.__name__}", methods)
    for name in _fields_of(mujoco.MjContact):
        setattr(Contact, name, _of_contact(name))
        setattr(Contacts, name, _of_contacts(name))


_register()
