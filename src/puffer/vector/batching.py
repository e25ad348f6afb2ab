"""Settles how many envs a `recv` returns from the arguments of `make`."""

from typing import Any

from puffer.errors import InvalidValue, checked_int


def unless_auto(value: Any) -> Any:
    return None if isinstance(value, str) and value == "auto" else value


def batching(
    num_envs: int, batch_size: Any, first_ready: bool, zero_copy: bool | None, may_overlap: bool
) -> int:
    """The batch size. `may_overlap` is whether envs can step while the caller works."""
    if batch_size is not None and unless_auto(batch_size) is None:
        batch_size = max(1, num_envs // 2) if may_overlap else num_envs
    batch_size = (
        num_envs if batch_size is None else checked_int("batch_size", batch_size, 1, num_envs)
    )
    if first_ready and batch_size == num_envs:
        raise InvalidValue("first_ready needs a batch_size that is less than num_envs")
    if zero_copy and (first_ready or num_envs % batch_size):
        raise InvalidValue(
            "zero_copy=True needs each batch to be one run of rows: leave out first_ready, and "
            f"give a batch_size that divides num_envs (they are {batch_size} and {num_envs})"
        )
    return batch_size
