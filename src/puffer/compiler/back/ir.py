"""The IR: a flat list of operations on typed C variables, with labels and jumps."""

import enum
from collections.abc import Iterator
from typing import NamedTuple

from puffer.compiler.model.program import Site


class Role(enum.Enum):
    PURE = enum.auto()  # it may go if nothing uses its target
    EFFECT = enum.auto()
    LABEL = enum.auto()
    JUMP = enum.auto()  # to the label in `template`; with an argument, only if that is false
    TRAP = enum.auto()  # with an argument, only if that is false
    REFUSAL = enum.auto()  # a trap at a line that the env must not have
    BUFFER = enum.auto()  # its target is the address of `fixed_bytes` on the C stack
    # A recursive call saves and restores the variables set between two labels, its arguments.
    SAVE = enum.auto()
    RESTORE = enum.auto()


class Op(NamedTuple):
    """`template` is C, with {0}, {1} and so on for `args`, and {site} for the site's number.

    An argument is a variable or a literal.
    """

    role: Role
    template: str = ""
    args: tuple[str, ...] = ()
    target: str | None = None
    site: Site | None = None
    fixed_bytes: int | None = None  # of the elements, if it makes an array of a constant size


DATA_OF_ARRAY = "(int64_t)PC_ARRAY_OF({0})->data"


# A nested list keeps a place for operations that are added later.
Code = list["Op | Code"]


class Function(NamedTuple):
    name: str
    ops: list[Op]
    variables: dict[str, str]  # the C type of each


def flattened(code: Code) -> Iterator[Op]:
    for part in code:
        if isinstance(part, list):
            yield from flattened(part)
        else:
            yield part
