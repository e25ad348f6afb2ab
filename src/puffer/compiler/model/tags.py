"""Numbers the atoms. A cell's tag then says all that is needed to turn it back into Python."""

from collections.abc import Callable
from typing import Any

from puffer.compiler.model.kinds import Kind
from puffer.compiler.model.types import NONE, Array, Atom, Fixed, Known, Ref, Scalar, Text


class Tags:
    """A tag is a kind plus 256 times a variant. csrc/compiled/value.h reads an array's variant."""

    def __init__(self) -> None:
        self.atoms: dict[int, Atom] = {}  # one with each tag
        self.known: list[Any] = []  # by variant
        self._tags: dict[Any, int] = {}
        self.of(NONE)

    def of(self, atom: Atom) -> int:
        # Objects of one class differ in which fields they store, so each node has a tag.
        key = atom.node if isinstance(atom, Ref) and atom.kind is Kind.OBJECT else atom.key
        if key not in self._tags:
            self._tags[key] = tag = atom.kind + 256 * self._new_variant(atom)
            self.atoms[tag] = atom
        return self._tags[key]

    def keep_only(self, is_storable: Callable[[Atom], bool]) -> None:
        """Forget the atoms that never reach the heap, and the items' types of the tuples."""
        self.known = [value if is_storable(Known(value)) else None for value in self.known]
        self._tags = {key: tag for key, tag in self._tags.items() if is_storable(self.atoms[tag])}
        self.atoms = {
            tag: Fixed(atom.cls, ((),) * len(atom.items)) if isinstance(atom, Fixed) else atom
            for tag, atom in self.atoms.items()
            if is_storable(atom)
        }

    def _new_variant(self, atom: Atom) -> int:
        if isinstance(atom, Scalar | Text) or atom.kind is Kind.MISSING:
            return 0
        if isinstance(atom, Known):
            self.known.append(atom.value)
            return len(self.known) - 1
        if isinstance(atom, Array):
            return len(atom.shape) + 256 * (element_bytes(atom) + 256 * len(self._tags))
        return len(self._tags)


def element_bytes(array: Array) -> int:
    return 8 if array.dtype.kind in "US" else array.dtype.itemsize
