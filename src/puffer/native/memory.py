"""The usual memory for a `Runtime`: this process's own."""

import numpy as np

from puffer.util.machine import require_memory

# NumPy reuses smaller blocks without freeing them, so ASan would keep an old arena's red zones.
_LEAST_BYTES = 1024


class Heap:
    """Allocates zeroed bytes, and refuses once they would not all fit. `what` names their use."""

    def __init__(self, what: str) -> None:
        self._what, self._total = what, 0

    def __call__(self, size: int) -> np.ndarray:
        require_memory(self._total + size, self._what)
        self._total += size
        return np.zeros(max(size, _LEAST_BYTES), np.uint8)[:size]
