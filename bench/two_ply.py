"""A Connect Four opponent that looks two plies ahead."""

import numpy as np

# A bitboard has a byte for each column, from the bottom up. The observation's row 0 is the top.
_BITS = np.uint64(1) << (8 * np.arange(7) + np.arange(6)[::-1, None]).astype(np.uint64)
_COLUMNS, _FLOOR = _BITS.sum(axis=0), _BITS[-1]


def _has_line(discs: np.ndarray) -> np.ndarray:
    found = np.zeros(discs.shape, bool)
    for stride in 1, 7, 8, 9:
        twos = discs & discs >> stride
        found |= (twos & twos >> 2 * stride) != 0
    return found


def _drops(taken: np.ndarray) -> np.ndarray:
    """Along a new last axis: where a disc lands in each column, or 0 if that is full."""
    return ((taken[..., None] & _COLUMNS) + _FLOOR) & _COLUMNS


class TwoPly:
    """Connect Four: wins at once if it can, else avoids any move that lets the other side win.

    It chooses at random among equal moves.
    """

    def __init__(self, seed: int) -> None:
        self._rng = np.random.default_rng(seed)

    def __call__(self, boards: np.ndarray, legal: np.ndarray) -> np.ndarray:
        own, other = (boards * _BITS).sum(axis=(2, 3)).T
        after = own[:, None] | _drops(own | other)
        replies = other[:, None, None] | _drops(after | other[:, None])
        scores = np.where(_has_line(after), 2, ~_has_line(replies).any(axis=2))
        return np.where(legal, scores + self._rng.random(legal.shape), -1).argmax(axis=1)
