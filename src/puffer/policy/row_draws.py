"""Random numbers for actors that follow from a key, the step and the row, whoever has that row."""

import numpy as np

from puffer.core.batch import Spec

Position = tuple[tuple[int, ...], int]  # a key, and the steps taken under it


class RowDraws:
    """One stream has a block for each step, with numbers for `all_rows` rows. This reads `rows`."""

    def __init__(self, spec: Spec, rows: range, all_rows: int) -> None:
        self._rows, self._all_rows = rows, all_rows
        self._width = sum(spec.choices) + 2 * len(spec.continuous_bounds[0]) + 1  # and epsilon's
        self._block = np.zeros((0, self._width))
        self.position = (0,), 0

    @property
    def position(self) -> Position:
        return self._key, self._steps

    @position.setter
    def position(self, position: Position) -> None:
        self._key, self._steps = position
        self._rng: np.random.Generator | None = None

    def advance(self) -> None:
        """Take the next step's numbers."""
        rows, width = self._rows, self._width
        if self._rng is None:
            self._stream = np.random.PCG64(np.random.SeedSequence(self._key))
            self._stream.advance((self._steps * self._all_rows + rows.start) * width)
            self._rng = np.random.Generator(self._stream)
        self._block = self._rng.random((len(rows), width))
        self._stream.advance((self._all_rows - len(rows)) * width)
        self._steps += 1

    def of(self, rows: np.ndarray) -> "_Draws":
        """What stands for a NumPy generator in one action of each of `rows`, counted from ours."""
        return _Draws(self._block[rows])


class _Draws:
    """Each method gives a row for each of the block's, from columns that have not been used."""

    def __init__(self, block: np.ndarray) -> None:
        self._block, self._used = block, 0

    def random(self, size: tuple[int, int]) -> np.ndarray:
        self._used += size[1]
        return self._block[:, self._used - size[1] : self._used].copy()

    def gumbel(self, size: tuple[int, int]) -> np.ndarray:
        return -np.log(-np.log(np.maximum(self.random(size), 1e-300)))

    def standard_normal(self, size: tuple[int, int], dtype: type) -> np.ndarray:
        if not size[1]:
            return np.empty(size, dtype)
        length = np.sqrt(-2 * np.log1p(-self.random(size)))  # Box and Muller's transform
        return (length * np.cos(2 * np.pi * self.random(size))).astype(dtype)
