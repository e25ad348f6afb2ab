"""Names the env that gave a value that was not finite, with no read by the host in a rollout."""

from collections.abc import Sequence

from torch import Tensor

from puffer.core.engine import Engine
from puffer.rollout.collector import not_finite


def first_row(is_bad: Tensor) -> Tensor:
    """1 + a row where `is_bad` is set, or else 0, as float64."""
    found, row = is_bad.max(0)
    return ((row + 1) * found).double()


def require_finite(engine: Engine, what: str, first_rows: Sequence[float]) -> None:
    """Raise for a `what` that was not finite, given each rank's `first_row`."""
    for rank, row in enumerate(first_rows):
        if row:
            raise not_finite(engine, what, rank * engine.batch.num_rows + int(row) - 1)
