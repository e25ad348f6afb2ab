"""The ways in which compiled code may have read something from a Python object.

A field's key is the name of an instance's own attribute, or one of these. The compiler reads its
samples with them, and the runtime reads each twin in the same way.
"""

import builtins
import types
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from puffer.compiler.model.kinds import MISSING


class Reader:
    """Compiled code never writes to a field that has one."""

    def read(self, holder: Any) -> Any:
        raise NotImplementedError


@dataclass(frozen=True)
class Global(Reader):
    """A global or builtin name. The holder is a module's dict."""

    name: str

    def read(self, holder: Any) -> Any:
        return holder.get(self.name, vars(builtins).get(self.name, MISSING))


@dataclass(frozen=True)
class Cell(Reader):
    """A variable that a function closes over."""

    name: str

    def read(self, holder: Any) -> Any:
        try:
            return holder.__closure__[holder.__code__.co_freevars.index(self.name)].cell_contents
        except ValueError:
            return MISSING


@dataclass(frozen=True)
class ClassAttribute(Reader):
    """The first entry under `name` in a class's MRO, past `after`, with no descriptor applied."""

    name: str
    after: type | None = None

    def read(self, holder: Any) -> Any:
        classes = holder.__mro__
        for cls in classes[classes.index(self.after) + 1 :] if self.after else classes:
            if self.name in cls.__dict__:
                return cls.__dict__[self.name]
        return MISSING


@dataclass(frozen=True)
class Attribute(Reader):
    """An attribute of a module or of a built-in object, such as a property's `fget`."""

    name: str

    def read(self, holder: Any) -> Any:
        return getattr(holder, self.name, MISSING)


@dataclass(frozen=True)
class FieldDefault(Reader):
    """The `default` or the `default_factory` of a dataclass's field."""

    name: str
    part: str

    def read(self, holder: Any) -> Any:
        return getattr(holder.__dataclass_fields__[self.name], self.part)


@dataclass(frozen=True)
class FrozenConstant(Reader):
    """The constant of a code object, or of one inside it, that equals `members`; or None."""

    members: frozenset[Any]
    name = "a set"

    def read(self, holder: Any) -> Any:
        constants = list(holder.co_consts)
        for constant in constants:
            constants += getattr(constant, "co_consts", ())
            if type(constant) is frozenset and sorted(map(repr, constant)) == sorted(
                map(repr, self.members)
            ):
                return constant
        return None


@dataclass(frozen=True)
class Derived(Reader):
    """What a function of the compiler's library makes of an object, such as a frame's column.

    It may give a new object each time. `watch`, if there is one, is much cheaper, and gives a tuple
    of objects that stay the same ones for as long as the result would stay the same.
    """

    function: Callable[..., Any]
    arguments: tuple[Any, ...] = ()
    watch: Callable[[Any], tuple[Any, ...]] | None = None

    def read(self, holder: Any) -> Any:
        return self.function(holder, *self.arguments)


def dispatched(function: Any, cls: type) -> Any:
    """For a `Derived`: what a `functools.singledispatch` function calls for a class."""
    return function.dispatch(cls)


def read_field(holder: Any, key: str | Reader) -> Any:
    if isinstance(key, Reader):
        return key.read(holder)
    member = ClassAttribute(key).read(type(holder))
    try:
        if isinstance(member, types.MemberDescriptorType):
            return member.__get__(holder)
        return object.__getattribute__(holder, "__dict__").get(key, MISSING)
    except AttributeError:
        return MISSING


def label_of(key: Any) -> str:
    """A field's name in messages."""
    if isinstance(key, Derived):
        return f"{key.function.__name__}{key.arguments!r}"
    return key if isinstance(key, str) else key.name
