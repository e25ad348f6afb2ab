"""Tells a mistyped name from another name that only looks alike."""

from collections.abc import Iterable
from difflib import SequenceMatcher


def intended(name: str, known: Iterable[str]) -> str | None:
    """The known name that is one letter from `name`, or two if `name` is long.

    A looser match would offer `clip_coef` for `vf_clip_coef`, which means something else.
    """
    allowed, letters = 1 if len(name) < 8 else 2, set(name)
    distances = {
        other: _distance(name, other)
        for other in known
        if abs(len(other) - len(name)) <= allowed and len(letters.difference(other)) <= allowed
    }
    nearest = min(distances, key=distances.__getitem__, default=None)
    return nearest if nearest is not None and distances[nearest] <= allowed else None


def _distance(one: str, other: str) -> int:
    """The letters of the longer name that have no match. Two that are swapped count once."""
    blocks = SequenceMatcher(None, one, other).get_matching_blocks()
    return max(len(one), len(other)) - sum(block.size for block in blocks)
