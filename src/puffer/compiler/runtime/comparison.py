"""Finds where two results differ, to the bit. All NaNs count as one, as their signs vary by CPU."""

import collections
import reprlib
from typing import Any

import numpy as np


def difference(ours: Any, theirs: Any, path: str = "") -> str | None:
    """Where compiled code's value first differs from Python's, and how; or None."""
    if type(ours) is type(theirs):
        if isinstance(ours, dict) and list(ours) == list(theirs):
            is_object = None in ours and isinstance(ours[None], type)
            parts = [
                (f".{key}" if is_object else f"[{key!r}]", ours[key], theirs[key]) for key in ours
            ]
        elif isinstance(ours, list | tuple | set | frozenset | collections.deque) and len(
            ours
        ) == len(theirs):
            parts = [(f"[{i}]", *pair) for i, pair in enumerate(zip(ours, theirs, strict=True))]
        elif _is_same(ours, theirs):
            return None
        else:
            return _described(ours, theirs, path)
        found = (difference(own, other, path + step) for step, own, other in parts)
        return next(filter(None, found), None)
    return _described(ours, theirs, path)


def _is_same(ours: Any, theirs: Any) -> bool:
    if isinstance(ours, np.ndarray | np.floating | float):
        a, b = np.asarray(ours), np.asarray(theirs)
        if (a.dtype, a.shape) != (b.dtype, b.shape):
            return False
        if a.dtype.kind == "f":
            a, b = (np.where(np.isnan(one), np.nan, one) for one in (a, b))
        return a.tobytes() == b.tobytes()
    return ours is theirs or (not isinstance(ours, dict) and bool(ours == theirs))


def _described(ours: Any, theirs: Any, path: str) -> str:
    show = reprlib.Repr()
    show.maxother = 200
    with np.printoptions(floatmode="unique"):
        return f"{path} is {show.repr(ours)} when compiled, but {show.repr(theirs)} in Python"
