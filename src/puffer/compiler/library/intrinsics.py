"""What the library's Python is built from: pieces of C, traps, and questions about types."""

import enum
from collections.abc import Iterator
from typing import Any

import numpy as np

from puffer.compiler.back.ir import Op, Role
from puffer.compiler.front import arithmetic, containers
from puffer.compiler.front.interpreter import Interpreter
from puffer.compiler.front.registry import macro, static, unsplit
from puffer.compiler.front.values import NOTHING, Single, Value, c_type, constant, fixed
from puffer.compiler.model.kinds import Kind
from puffer.compiler.model.types import Array, Fixed, Ref, Scalar, Text

FLOATS = (float, np.floating)
WHOLES = (int, np.integer)


class Absent(enum.Enum):
    ABSENT = 0


ABSENT = Absent.ABSENT  # an argument that was not given
NO_ITEMS: Any = ()  # the start of a tuple that an unrolled loop adds to


def _atom_of(result: Value) -> Any:
    cls = result.constant
    return Text(cls) if issubclass(cls, str | bytes) else Scalar(cls)


@macro
def c(
    cx: Interpreter, result: Value, template: Value, *args: Single, reason: Value = NOTHING
) -> Value:
    """C that has an effect, or may trap at {site} for `reason`. `result` is its class, or None."""
    atom = None if result.is_(None) else _atom_of(result)
    target, form = atom and cx.declare(c_type(atom)), template.constant
    site = cx.site(reason.constant, True) if "{site}" in form else None
    cx.code.append(Op(Role.EFFECT, form, tuple(map(cx.payload, args)), target, site))
    return Single(atom, target) if atom and target else NOTHING


@macro
def pure(cx: Interpreter, result: Value, template: Value, *args: Single) -> Value:
    atom = _atom_of(result)
    return Single(atom, cx.pure(c_type(atom), template.constant, *map(cx.payload, args)))


@unsplit
@macro
def cell(cx: Interpreter, value: Value) -> Value:
    """The value with its tag, as an argument for `c` or `pure` and for nothing else."""
    return Single(Scalar(int), cx.box(value))


@macro
def link(cx: Interpreter, function: Value, *arguments: Value) -> Value:
    """The address that a function of constants gives when the program is loaded."""
    place = cx.link(function.constant, *(one.constant for one in arguments))
    return cx.number(int, "(int64_t){0}", place)


@unsplit
@macro
def need(cx: Interpreter, condition: Value, reason: Value) -> None:
    """Python raises an error unless this holds."""
    cx.need(cx.truth(condition), reason.constant)


@unsplit
@macro
def assume(cx: Interpreter, condition: Value, reason: Value) -> None:
    """The library covers only the case in which this holds."""
    cx.need(cx.truth(condition), reason.constant, is_unsupported=True)


@macro
def unsupported(cx: Interpreter, reason: Value, subject: Single | None = None) -> None:
    cx.unsupported(reason.constant + (f" {subject.atom!r}" if subject else ""))


@unsplit
@macro
def present(cx: Interpreter, value: Value, reason: Value) -> Value:
    return cx.unless(value, ABSENT, lambda: cx.fail(reason.constant))


@unsplit
@macro
def is_constant(cx: Interpreter, value: Value) -> bool:
    return value.is_constant


@macro
def is_number(cx: Interpreter, value: Single) -> bool:
    return isinstance(value.atom, Scalar) or value.atom.kind is Kind.INT_ENUM


@macro
def is_array(cx: Interpreter, value: Single) -> bool:
    return isinstance(value.atom, Array)


@macro
def is_sequence(cx: Interpreter, value: Single) -> bool:
    """Whether it is a plain tuple, list, deque or range."""
    is_plain = Kind.TUPLE <= value.atom.kind <= Kind.DEQUE and not cx.has_own(value, "__iter__")
    return (
        is_plain
        and (value.atom.kind is not Kind.RECORD or value.atom.cls is range)
        and (not value.atom.cls.__module__.startswith("puffer."))
    )


@macro
def is_fixed(cx: Interpreter, value: Single) -> bool:
    return isinstance(value.atom, Fixed) and value.atom.kind is Kind.TUPLE


@macro
def is_mutable(cx: Interpreter, value: Single) -> bool:
    return isinstance(value.atom, Ref | Array) and value.atom.kind is not Kind.TUPLE


@macro
def special(cx: Interpreter, value: Single, name: Value) -> Value:
    """Its class's method, or None."""
    return cx.special(value, name.constant) or NOTHING


@macro
def has_own(cx: Interpreter, value: Single, name: Value) -> bool:
    return cx.has_own(value, name.constant)


@macro
def convert(cx: Interpreter, value: Single, cls: Value, wraps: Value = NOTHING) -> Value:
    if value.atom.kind is Kind.INT_ENUM:
        value = constant(int(value.constant))
    if isinstance(value.atom, Text) and value.atom.cls is cls.constant:
        return value
    if not isinstance(value.atom, Scalar) or issubclass(cls.constant, np.flexible):
        cx.unsupported(f"making a {cls.constant.__name__} of a {value.atom!r}")
    return arithmetic.convert(cx, value, cls.constant, bool(wraps.constant))


@macro
def whole(cx: Interpreter, value: Single) -> Value:
    """As `operator.index`."""
    if Kind.INT_ENUM <= value.atom.kind <= Kind.UINT64 and value.atom.cls is not np.bool_:
        return (
            constant(int(value.constant))
            if value.is_constant
            else arithmetic.convert(cx, value, int)
        )
    if isinstance(value.atom, Array) and not value.atom.shape:
        return cx.apply(whole, cx.call_method(value, "item"))
    if cx.has_own(value, "__index__"):
        return cx.call_method(value, "__index__")
    cx.need(False, f"a {value.atom!r} is not an integer", value.atom.kind is Kind.OBJECT)
    return value


def place_of(index: Any, length: Any) -> Any:
    """An index that may count from the end, as one that is in range."""
    index = whole(index)
    if is_constant(index):
        need(index < length if index >= 0 else -index <= length, "an index is out of range")
        return index if index >= 0 else index + length
    index = pure(int, "{0} < 0 ? {0} + {1} : {0}", index, length)
    need(pure(bool, "(uint64_t){0} < (uint64_t){1}", index, length), "an index is out of range")
    return index


def upto(count: Any) -> Iterator[Any]:
    i = 0
    while i < count:
        yield i
        i = pure(int, "{0} + 1", i)


@static
def unrolled(count: int) -> tuple[int, ...]:
    return tuple(range(count))


def places(sequence: Any) -> Any:
    """The indices of a sequence. Each item of a tuple has its own type, so those are constants."""
    return unrolled(len(sequence)) if is_fixed(sequence) else upto(len(sequence))


def same(first: Any, second: Any) -> Any:
    """As containers compare their items."""
    if is_mutable(first) and first is second:
        return True
    if isinstance(first, FLOATS) and isinstance(second, FLOATS):
        assume(first == first or second == second, "searching for a NaN")
    return bool(first == second)


@macro
def spread(cx: Interpreter, sequence: Value) -> Value:
    """The items of a sequence of constant length, as a tuple."""
    return fixed(tuple, cx.spread(sequence))


@macro
def new(cx: Interpreter, cls: Value) -> Value:
    """An empty container."""
    return containers.new_container(cx, cls.constant)


@macro
def length_of(cx: Interpreter, container: Single) -> Value:
    layout = container.atom.node.layout
    if isinstance(layout, int | tuple):
        return constant(layout if isinstance(layout, int) else len(layout))
    is_tuple = container.atom.kind is Kind.TUPLE
    return cx.number(int, "pc_count({0})" if is_tuple else "pc_length({0})", container.code)


@macro
def names_in(cx: Interpreter, container: Single) -> Value:
    """A dict's keys or a list's items, if they are always the same strings; otherwise None."""
    layout = container.atom.node.layout
    return constant(layout) if isinstance(layout, tuple) else NOTHING


@macro
def item_at(cx: Interpreter, container: Single, place: Single) -> Value:
    """What is in a cell of a container's storage."""
    cells = "{0}" if container.atom.kind is Kind.TUPLE else "pc_storage({0})"
    type = container.atom.node.rest.type
    return cx.unbox(type, f"pc_at({cells})[{{1}}]", container.code, cx.payload(place))


@unsplit
@macro
def admitted(cx: Interpreter, container: Single, value: Value) -> Value:
    """As `cell`, for a value that is about to go in the container."""
    node = cx.writable(container)
    cx.graph.write(node, node.rest, cx.storable(value))
    return Single(Scalar(int), cx.box(value))


@macro
def admit_all(cx: Interpreter, container: Single, source: Single) -> None:
    node = cx.writable(container)
    cx.graph.write(node, node.rest, source.atom.node.rest.type)


@macro
def changed(cx: Interpreter, container: Single) -> Value:
    """The container, whose items are about to move."""
    cx.writable(container)
    return container


@macro
def resized(cx: Interpreter, container: Single) -> Value:
    """The container, whose length or whose keys are about to change."""
    cx.graph.allow_layout(cx.writable(container), None)
    return container
