"""Infos that become dicts only when they are read, as a compiled env's do."""

from collections.abc import Iterator, Sequence
from typing import Any

Info = dict[str, Any]


class LazyInfos(Sequence[Info]):
    """It equals the list that it stands for, and is copied and pickled as that list."""

    def with_last_infos(self) -> list[Info]:
        raise NotImplementedError

    def from_python(self) -> list[Info]:
        """Those of the steps that Python took."""
        raise NotImplementedError

    def __iter__(self) -> Iterator[Info]:
        return (self[i] for i in range(len(self)))

    def __eq__(self, other: object) -> bool:
        return list(self) == list(other) if isinstance(other, list | LazyInfos) else NotImplemented

    __hash__ = None  # type: ignore[assignment]

    def __add__(self, other: Sequence[Info]) -> list[Info]:
        return [*self, *other]

    def __radd__(self, other: Sequence[Info]) -> list[Info]:
        return [*other, *self]

    def __reduce__(self) -> tuple[Any, ...]:
        return list, (list(self),)

    def __repr__(self) -> str:
        return repr(list(self))


def with_last_infos(infos: Sequence[Info]) -> list[Info]:
    """Those that have a "final_info"."""
    if isinstance(infos, LazyInfos):
        return infos.with_last_infos()
    return [info for info in infos if "final_info" in info]


def from_python(infos: Sequence[Info]) -> Sequence[Info]:
    """Those that may hold something new, such as a first action mask."""
    return infos.from_python() if isinstance(infos, LazyInfos) else infos
