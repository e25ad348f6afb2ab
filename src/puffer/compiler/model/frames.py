"""What compiled code reads from a pandas frame or series. Each is for a `Derived` reader.

An array that one gives is a view, so a change to the values in place shows in it.
"""

from typing import Any

import numpy as np


def identity(table: Any) -> tuple[Any, ...]:
    """What is replaced by any other change."""
    manager = table._mgr  # noqa: SLF001
    return manager, *manager.axes, *(block.values for block in manager.blocks)


def row_count(table: Any) -> int:
    return len(table)


def first_label(table: Any) -> int | None:
    """None unless the index counts up by one."""
    index = table.index
    if type(index).__name__ == "RangeIndex":
        return int(index.start) if index.step == 1 else None
    is_run = index.dtype == np.int64 and len(index) and (np.diff(index) == 1).all()
    return int(index[0]) if is_run else None


def column_names(frame: Any) -> str | None:
    """They are joined, so that any number of them is one constant. None unless they are plain."""
    names = list(frame.columns)
    is_plain = all(type(name) is str and "\n" not in name for name in names)
    return "\n".join(names) if is_plain and len(set(names)) == len(names) > 0 else None


def values(series: Any) -> Any:
    """None unless NumPy holds them as numbers."""
    return (
        series.to_numpy()
        if isinstance(series.dtype, np.dtype) and series.dtype.kind in "biuf"
        else None
    )


def column(frame: Any, name: str) -> Any:
    return values(frame[name]) if name in frame.columns else None


def matrix(frame: Any) -> Any:
    """None unless they are all in one array."""
    if len(identity(frame)) != 4 or not frame.size or values(frame.iloc[:, 0]) is None:
        return None
    return frame.to_numpy()


def row_dtype(frame: Any, names: tuple[str, ...] | None) -> Any:
    """That of `frame.iloc[i]`, or of `frame.loc[label, names]`. None if it holds objects."""
    row = frame.iloc[0] if names is None else frame.loc[frame.index[0], list(names)]
    return None if values(row) is None else row.dtype


def class_in_row(frame: Any, names: tuple[str, ...] | None, name: str) -> type:
    row = frame.iloc[0] if names is None else frame.loc[frame.index[0], list(names)]
    return type(row[name])


def matrix_dtype(frame: Any, names: tuple[str, ...]) -> Any:
    dtype = frame.iloc[:1][list(names)].to_numpy().dtype
    return dtype if dtype.kind in "biuf" else None
