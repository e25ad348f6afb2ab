"""What compiled code reads from MuJoCo's model and data. Each is for a `Derived` reader."""

import itertools
import sys
from typing import Any

import numpy as np


def unchanging(holder: Any) -> tuple[()]:
    """The watch for what is fixed once a model is built."""
    return ()


def lasting_array(data: Any, name: str) -> np.ndarray | None:
    """None for one in the arena, which each step lays out anew."""
    array = getattr(data, name)
    return array if isinstance(array, np.ndarray) and array is getattr(data, name) else None


def element(holder: Any, kind: str, key: int | str) -> Any:
    """As `data.body(key)`, or None if there is no such."""
    try:
        return getattr(holder, kind)(key)
    except (KeyError, IndexError):
        return None


def elements(holder: Any, kind: str) -> list[Any]:
    found = (element(holder, kind, i) for i in itertools.count())
    return list(itertools.takewhile(lambda one: one is not None, found))


def id_of(model: Any, kind: int, name: str) -> int:
    return int(sys.modules["mujoco"].mj_name2id(model, kind, name))


def names_of(model: Any, kind: int) -> dict[int, str]:
    """By id. No kind has more elements than the model has bytes of names."""
    name_of = sys.modules["mujoco"].mj_id2name
    return {i: name for i in range(len(model.names)) if (name := name_of(model, kind, i))}
