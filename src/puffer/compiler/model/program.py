"""What a translation gives: C, and everything that the C takes for granted."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

from puffer.compiler.model.readers import Reader
from puffer.compiler.model.tags import Tags
from puffer.compiler.model.types import Slot, Type

FIRST_SITE = 5  # PC_FIRST_SITE
OUTSIDE = "it changes an object outside the env, which the script or other envs can see"


class Site(NamedTuple):
    """A line at which compiled code may leave a step to Python."""

    file: str
    line: int
    text: str
    reason: str
    is_unsupported: bool  # the compiler lacks something, as against Python raising or warning here

    def __str__(self) -> str:
        return (
            f"{self.file}:{self.line}: {self.reason}\n    {self.text}" if self.file else self.reason
        )


class Outside(NamedTuple):
    """Something that the code reads from a known object: a global, a method, a class's setting."""

    holder: Any
    reader: Reader
    slot: Slot


class Link(NamedTuple):
    """An address that is found when the library is loaded: `function(*arguments)` gives it.

    With no function, it is that of the interned text `arguments[0]`. It lasts for the process.
    """

    function: Callable[..., int] | None
    arguments: tuple[Any, ...]


@dataclass
class Program:
    """It is right for a root that fits `root`, while all of `outside` fits too.

    The C exports a `pc_entry` named `pc_entry_NAME` for each entry, and `void *pc_links[]`.
    """

    source: str
    entries: tuple[str, ...]
    root: Type
    outside: list[Outside]
    tags: Tags
    links: list[Link]
    sites: list[Site]  # from FIRST_SITE on
    refusals: list[Site]  # where the code writes to something outside the env
    notes: set[str]  # what the library has remarked on, such as a draw from "np.random"
