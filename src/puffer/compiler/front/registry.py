"""The table of what the library implements.

An entry is a macro, which runs while compiling and emits code, or a Python function of the
library's, which is compiled like the env's own. Either sees one atom for each argument, as the
call is compiled once for each member of a union, unless it is marked `unsplit`.
"""

import functools
import inspect
from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

from puffer.compiler.model.kinds import module_of

LIBRARY = "puffer.compiler.library."

Function = TypeVar("Function")


class Macro:
    """`expand` takes the interpreter, and then a `Value` for each argument."""

    def __init__(self, expand: Callable[..., Any]) -> None:
        self.expand, self.takes = expand, functools.cache(self._takes)
        self.__name__, self.__module__ = expand.__name__, expand.__module__

    def _takes(self, count: int, keywords: tuple[str, ...]) -> bool:
        try:
            inspect.signature(self.expand).bind(*range(1 + count), **dict.fromkeys(keywords))
        except TypeError:
            return False
        return True


class Entry(NamedTuple):
    target: Any
    implementation: Any  # None if it can only be folded
    folds: bool  # on constants, Python itself may work it out while compiling


FUNCTIONS: dict[int, Entry] = {}  # by the id of the target
METHODS: dict[type, dict[str, Any]] = {}
OBJECT_METHODS: dict[str, dict[str, Any]] = {}  # by the class's package and name


def macro(expand: Callable[..., Any]) -> Any:
    return Macro(expand)


def implements(*targets: Any, folds: bool = False) -> Callable[[Function], Function]:
    def register(implementation: Function) -> Function:
        for target in targets:
            FUNCTIONS[id(target)] = Entry(target, implementation, folds)
        return implementation

    return register


def static(function: Function) -> Function:
    """Marks a function that only ever runs while compiling, on constants."""
    implements(function, folds=True)(None)
    return function


def unsplit(function: Function) -> Function:
    function.is_unsplit = True  # type: ignore[attr-defined]
    return function


def reads_lists(depth: int) -> Callable[[Function], Function]:
    """Marks a function to which a tuple is as good as a list, down to this depth.

    A list that is written out in the call is then never built.
    """

    def mark(function: Function) -> Function:
        function.list_depth = depth  # type: ignore[attr-defined]
        return function

    return mark


def methods_of(*owners: type | str) -> Callable[[Function], Function]:
    """Gives built-in classes the methods and properties of the class that this decorates."""

    def register(holder: Any) -> Any:
        members = {
            name: member
            for base in reversed(holder.__mro__[:-1])
            for name, member in vars(base).items()
            if inspect.isfunction(member) or isinstance(member, Macro | property | classmethod)
        }
        for owner in owners:
            add_methods(owner, members)
        return holder

    return register


def add_methods(owner: type | str, members: dict[str, Any]) -> None:
    table: Any = OBJECT_METHODS if isinstance(owner, str) else METHODS
    table.setdefault(owner, {}).update(members)


def is_library(thing: Any) -> bool:
    return module_of(thing).startswith(LIBRARY)
