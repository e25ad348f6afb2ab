"""What an expression gives while it is being compiled: a type, and where the C keeps the value."""

import math
from typing import Any

import numpy as np

from puffer.compiler.model.kinds import (
    MISSING,
    MOST_FIXED_ITEMS,
    RECORDS,
    SCALARS,
    TEXTS,
    Kind,
    is_named_tuple,
    parts_of,
)
from puffer.compiler.model.types import (
    Atom,
    Fixed,
    Known,
    Scalar,
    Text,
    Type,
    atoms_in,
    constant_of,
    is_constant,
)


class Value:
    """`code` is a C variable. A constant has none, nor has a tuple whose items are held apart."""

    __slots__ = ("code", "type")
    code: str
    type: Type

    @property
    def is_constant(self) -> bool:
        return is_constant(self.type)

    @property
    def constant(self) -> Any:
        return constant_of(self.type)

    def is_(self, known: Any) -> bool:
        """Whether it is certain to be this very object."""
        atom = self.type[0]
        return len(self.type) == 1 and isinstance(atom, Known) and atom.value is known


class Single(Value):
    """A value with one atom, so that its variable needs no tag."""

    __slots__ = ("atom", "header", "items")

    def __init__(self, atom: Atom, code: str = "", items: tuple[Value, ...] | None = None) -> None:
        self.atom: Any = atom
        self.type, self.code, self.items = (atom,), code, items
        self.header: Any = None  # an array's address and dims, where those need not be loaded


class Boxed(Value):
    """A value in a pc_value."""

    __slots__ = ()

    def __init__(self, type: Type, code: str) -> None:
        self.type, self.code = type, code


class Virtual:
    """An object that exists only while compiling, such as a closure. Its atom is a `Known`."""

    description = ""


def constant(value: Any) -> Single:
    cls = type(value)
    if cls in SCALARS and (cls is not int or -(2**63) <= value < 2**63):
        return Single(Scalar(cls, value))
    if cls in TEXTS:
        return Single(Text(cls, (value,)))
    if cls in (tuple, range, slice) or is_named_tuple(cls):
        return fixed(cls, [constant(part) for part in parts_of(value)])
    return Single(Known(value))


def is_short(value: Any) -> bool:
    """Whether a constant is small enough to be compiled in."""
    if isinstance(value, tuple):
        return len(value) <= MOST_FIXED_ITEMS and all(map(is_short, value))
    return not isinstance(value, str | bytes) or len(value) <= 2**16


def fixed(cls: type, items: Any) -> Single:
    """A tuple, a named tuple or one of RECORDS."""
    assert cls in RECORDS or issubclass(cls, tuple)
    items = tuple(items)
    return Single(Fixed(cls, tuple(item.type for item in items)), items=items)


def virtuals_in(type: Type) -> list[Virtual]:
    if len(type) == 1 and isinstance(type[0], Scalar):
        return []
    return [
        atom.value
        for atom in atoms_in(type)
        if isinstance(atom, Known) and isinstance(atom.value, Virtual)
    ]


def depth_of(type: Type) -> int:
    """How deeply its tuples are nested."""
    return max(
        (1 + depth_of(item) for atom in type if isinstance(atom, Fixed) for item in atom.items),
        default=0,
    )


def c_type(atom: Atom) -> str:
    if isinstance(atom, Scalar):
        if atom.kind is Kind.FLOAT32:
            return "float"
        return "double" if atom.kind >= Kind.FLOAT else "int64_t"
    return "void *"


def literal(number: Any) -> str:
    if isinstance(number, float | np.floating):
        if math.isfinite(number):
            return f"({float(number).hex()}{'f' if isinstance(number, np.float32) else ''})"
        bits = f"pc_double_of_bits({np.float64(number).view(np.uint64)}u)"
        return f"((float){bits})" if isinstance(number, np.float32) else bits
    whole = int(number)
    return f"{whole}L" if 0 <= whole < 2**63 else f"((int64_t){whole % 2**64}u)"


NOTHING, UNBOUND = constant(None), constant(MISSING)
TRUE, FALSE = constant(True), constant(False)
