"""Reading pandas' columns, rows and windows, by position or by an index that counts up."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from puffer.compiler.front.interpreter import Interpreter
from puffer.compiler.front.registry import add_methods, macro, static
from puffer.compiler.front.values import Single, Value, constant
from puffer.compiler.library.intrinsics import (
    assume,
    c,
    convert,
    is_constant,
    is_fixed,
    is_number,
    names_in,
    need,
    place_of,
    unrolled,
    unsupported,
    whole,
)
from puffer.compiler.library.tuples import span_of
from puffer.compiler.model import frames
from puffer.compiler.model.readers import Derived

_OTHER = "this use of a pandas object; take its .values"


@macro
def _ask(cx: Interpreter, table: Single, question: Value, *arguments: Single) -> Value:
    def read(*constants: Any) -> Value:
        return cx.read(table, Derived(question.constant, constants, frames.identity))

    if arguments and not arguments[-1].is_constant:
        return cx.split_text(
            arguments[-1], lambda name: read(*(one.constant for one in arguments[:-1]), name)
        )
    return read(*(one.constant for one in arguments))


@macro
def _split_names(cx: Interpreter, joined: Single) -> Value:
    if not joined.is_constant or joined.constant is None:
        cx.unsupported("a frame whose columns are not the same few strings in every env")
    return constant(tuple(joined.constant.split("\n")))


def _names(key: Any) -> Any:
    names = (
        names_in(key)
        if type(key) is list
        else key.names
        if is_fixed(key) and type(key) is not tuple
        else None
    )
    assume(names is not None, "a list of columns that varies")
    return names


def _column(source: Any, name: Any) -> Any:
    values = _ask(source, frames.column, name)
    assume(values is not None, "a column that is missing, or does not hold numbers")
    return values


def _read_only(array: Any) -> Any:
    """Whether a write would reach the frame, or raise, depends on pandas' version."""
    array = array[...]
    c(None, "PC_ARRAY_OF({0})->head.meta |= PC_READ_ONLY", array)
    return array


def _by_position(key: Any, count: Any) -> Any:
    """A row's place, or the start and the count of a window."""
    if not isinstance(key, slice):
        return place_of(key, count)
    start, step, length = span_of(key, count)
    assume(step == 1, "a window that has a step")
    return start, length


def _by_label(key: Any, first: Any, count: Any) -> Any:
    if isinstance(key, slice) and key.start is None and key.stop is None:
        return _by_position(key, count)
    assume(first is not None, "labels of an index that does not count up by one")
    if not isinstance(key, slice):
        need(
            not isinstance(key, bool) and first <= whole(key) < first + count, "a label is missing"
        )
        return whole(key) - first
    start = None if key.start is None else max(whole(key.start) - first, 0)
    stop = None if key.stop is None else max(whole(key.stop) + 1 - first, 0)
    return _by_position(slice(start, stop, key.step), count)


class _Opaque:
    """These are named tuples only so that compiled code can hold them."""

    __slots__ = ()

    def __getattr__(self: Any, name: Any) -> Any:
        return unsupported(_OTHER)

    def __eq__(self: Any, other: Any = None) -> Any:
        return unsupported(_OTHER)

    __ne__ = __lt__ = __le__ = __gt__ = __ge__ = __add__ = __mul__ = __rmul__ = __eq__
    __bool__ = count = __eq__
    __contains__: Any = __eq__
    __iter__: Any = __eq__
    __len__: Any = __eq__
    index = property(__eq__)

    @property
    def values(self: Any) -> Any:
        return self.to_numpy()

    def __array__(self: Any, dtype: Any = None) -> Any:
        return self.to_numpy(dtype)


class _Indexed(NamedTuple):
    own_table: Any
    is_by_label: Any


class Indexer(_Opaque, _Indexed):
    __slots__ = ()

    def __getitem__(self: Any, key: Any) -> Any:
        return self.own_table.pick(key, self.is_by_label)


class _Table(_Opaque):
    __slots__ = ()
    iloc = iat = property(lambda self: Indexer(self, False))
    loc = at = property(lambda self: Indexer(self, True))
    empty = property(lambda self: len(self) == 0)

    def copy(self: Any) -> Any:
        return self


class _ColumnParts(NamedTuple):
    own_values: Any
    own_first: Any  # its first label, or None


class Column(_Table, _ColumnParts):
    __slots__ = ()
    shape = property(lambda self: self.own_values.shape)

    def __len__(self: Any) -> Any:
        return len(self.own_values)

    def __iter__(self: Any) -> Iterator[Any]:
        for value in self.own_values:
            yield value.item()

    def __getitem__(self: Any, key: Any) -> Any:
        return self.pick(key, not isinstance(key, slice))

    def pick(self: Any, key: Any, is_by_label: Any) -> Any:
        first, count = self.own_first, len(self)
        place = _by_label(key, first, count) if is_by_label else _by_position(key, count)
        if is_number(place):
            return self.own_values[place]
        start, length = place
        return Column(
            self.own_values[start : start + length], None if first is None else first + start
        )

    def to_numpy(self: Any, dtype: Any = None) -> Any:
        return _read_only(np.asarray(self.own_values, dtype))

    def astype(self: Any, dtype: Any) -> Any:
        return Column(self.own_values.astype(dtype), self.own_first)

    def tolist(self: Any) -> Any:
        return self.own_values.tolist()

    def complete(self: Any) -> Any:
        """pandas skips NaNs, and has its own ways with other dtypes."""
        values = self.own_values
        is_plain = values.dtype == np.float64 and len(values) > 0 and not np.isnan(values).any()
        assume(is_plain, "a statistic of a column that is empty, has NaNs or is not float64")
        return values

    def sum(self: Any) -> Any:
        return self.complete().sum()

    def mean(self: Any) -> Any:
        return self.complete().mean()

    def max(self: Any) -> Any:
        return self.complete().max()

    def min(self: Any) -> Any:
        return self.complete().min()

    def std(self: Any, *, ddof: Any = 1) -> Any:
        return self.complete().std(ddof=ddof)


class _RowParts(NamedTuple):
    own_source: Any
    own_place: Any
    own_names: Any
    own_asked: Any  # the names that `loc` was given with the row, or None
    own_dtype: Any  # None if it holds objects


class Row(_Table, _RowParts):
    __slots__ = ()

    def __len__(self: Any) -> Any:
        return len(self.own_names)

    def __iter__(self: Any) -> Any:
        return self.to_numpy().tolist().__iter__()

    def __contains__(self: Any, name: Any) -> Any:
        return name in self.own_names

    def __getattr__(self: Any, name: Any) -> Any:
        assume(name in self.own_names and not _is_pandas_name(name), _OTHER)
        return self[name]

    def __getitem__(self: Any, key: Any) -> Any:
        if not isinstance(key, str):
            for name in _names(key):
                need(name in self.own_names, "a column is missing")
            return Row(self.own_source, self.own_place, _names(key), self.own_asked, self.own_dtype)
        need(key in self.own_names, "a column is missing")
        value = _column(self.own_source, key)[self.own_place]
        if self.own_dtype is None:
            return convert(value, _ask(self.own_source, frames.class_in_row, self.own_asked, key))
        return value.astype(self.own_dtype)

    def pick(self: Any, key: Any, is_by_label: Any) -> Any:
        return self[key if is_by_label else self.own_names[whole(key)]]

    def get(self: Any, key: Any, default: Any = None) -> Any:
        return self[key] if key in self.own_names else default

    def to_numpy(self: Any, dtype: Any = None) -> Any:
        if self.own_dtype is None and dtype is None:
            return Objects(self)
        made = np.empty(len(self), self.own_dtype if dtype is None else dtype)
        for k in unrolled(len(self)):
            made[k] = self[self.own_names[k]]
        return _read_only(made)

    def astype(self: Any, dtype: Any) -> Any:
        is_exact = (
            self.own_dtype is None
            or np.can_cast(self.own_dtype, dtype)
            or self.own_dtype == np.float64
        )
        assume(is_exact and np.dtype(dtype).kind == "f", "converting a row to this dtype")
        return Row(self.own_source, self.own_place, self.own_names, self.own_asked, np.dtype(dtype))

    def tolist(self: Any) -> Any:
        return self.to_numpy().tolist()


class _Held(NamedTuple):
    own_row: Any


class Objects(_Opaque, _Held):
    """The values of a row of mixed dtypes, which can only be converted."""

    __slots__ = ()

    def to_numpy(self: Any, dtype: Any = None) -> Any:
        assume(dtype is not None, "an array of objects")
        return self.own_row.to_numpy(dtype).copy()

    astype = to_numpy


@static
def _is_pandas_name(name: str) -> bool:
    import pandas

    return hasattr(pandas.Series, name) or hasattr(pandas.DataFrame, name)


class _Named(NamedTuple):
    names: Any


class Names(_Opaque, _Named):
    """A frame's `columns`."""

    __slots__ = ()

    def __len__(self: Any) -> Any:
        return len(self.names)

    def __iter__(self: Any) -> Any:
        return self.names

    def __contains__(self: Any, name: Any) -> Any:
        return name in self.names

    def __getitem__(self: Any, place: Any) -> Any:
        return Names(self.names[place]) if isinstance(place, slice) else self.names[place]


class _FrameParts(NamedTuple):
    own_source: Any
    own_start: Any
    own_count: Any
    own_chosen: Any  # the columns, or None for all


class Frame(_Table, _FrameParts):
    __slots__ = ()
    shape = property(lambda self: (len(self), len(self.columns)))

    @property
    def columns(self: Any) -> Any:
        chosen = self.own_chosen
        return Names(
            _split_names(_ask(self.own_source, frames.column_names)) if chosen is None else chosen
        )

    def __len__(self: Any) -> Any:
        return self.own_count

    def __contains__(self: Any, name: Any) -> Any:
        return name in self.columns

    def __getattr__(self: Any, name: Any) -> Any:
        assume(name in self.columns and not _is_pandas_name(name), _OTHER)
        return self[name]

    def __getitem__(self: Any, key: Any) -> Any:
        if isinstance(key, slice):
            return self.pick(key, False)
        if not isinstance(key, str):
            for name in _names(key):
                need(name in self.columns, "a column is missing")
            return Frame(self.own_source, self.own_start, self.own_count, _names(key))
        need(self.own_chosen is None or key in self.own_chosen, "a column is missing")
        values = _column(self.own_source, key)
        return Column(values[self.own_start : self.own_start + self.own_count], self.first())

    def first(self: Any) -> Any:
        label = _ask(self.own_source, frames.first_label)
        return None if label is None else label + self.own_start

    def pick(self: Any, key: Any, is_by_label: Any) -> Any:
        rows, columns = key if type(key) is tuple else (key, slice(None))
        count = len(self)
        place = _by_label(rows, self.first(), count) if is_by_label else _by_position(rows, count)
        if isinstance(columns, slice) and columns.start is None and columns.stop is None:
            assume(columns.step is None, _OTHER)
            return self.row(place, None) if is_number(place) else self.window(place)
        if not is_by_label:
            assume(is_number(columns) or (is_constant(columns) and not is_number(place)), _OTHER)
            columns = self.columns[columns]
        if not is_number(place):
            return self.window(place)[columns]
        return (
            self[columns].own_values[place]
            if isinstance(columns, str)
            else self.row(place, _names(columns))
        )

    def window(self: Any, span: Any) -> Any:
        return Frame(self.own_source, self.own_start + span[0], span[1], self.own_chosen)

    def row(self: Any, place: Any, asked: Any) -> Any:
        source, place = self.own_source, self.own_start + place
        if self.own_chosen is None:
            names = self.columns.names if asked is None else asked
            return Row(source, place, names, asked, _ask(source, frames.row_dtype, asked))
        dtype = _ask(source, frames.matrix_dtype, self.own_chosen)
        assume(dtype is not None and asked is None, _OTHER)
        return Row(source, place, self.own_chosen, None, dtype)

    def to_numpy(self: Any, dtype: Any = None) -> Any:
        rows = slice(self.own_start, self.own_start + self.own_count)
        matrix = _ask(self.own_source, frames.matrix) if self.own_chosen is None else None
        if matrix is not None:
            return _read_only(np.asarray(matrix[rows], dtype))
        names = self.columns.names
        own = _ask(self.own_source, frames.matrix_dtype, names)
        assume(own is not None, "columns that are not all numbers")
        made = np.empty((len(names), len(self)), own)
        for k in unrolled(len(names)):
            made[k] = _column(self.own_source, names[k])[rows]
        return _read_only(np.asarray(made.T, dtype))


def _whole_frame(frame: Any) -> Any:
    return Frame(frame, 0, _ask(frame, frames.row_count), None)


def _whole_series(series: Any) -> Any:
    values = _ask(series, frames.values)
    assume(values is not None, "a series that does not hold numbers")
    return Column(values, _ask(series, frames.first_label))


def _passed_on(view: Any, name: str, is_property: bool) -> Any:
    if is_property:
        return property(lambda table: getattr(view(table), name))
    return lambda table, *args: getattr(view(table), name)(*args)


for _label, _view, _cls in (("DataFrame", _whole_frame, Frame), ("Series", _whole_series, Column)):
    _shared = "iloc iat loc at empty shape values __len__ __getitem__ __getattr__ __array__"
    _own = (
        "columns __contains__" if _cls is Frame else "__iter__ astype tolist sum mean max min std"
    )
    add_methods(
        f"pandas.{_label}",
        {
            name: _passed_on(_view, name, isinstance(getattr(_cls, name), property))
            for name in f"{_shared} {_own}".split()
        },
    )
add_methods(
    "pandas.DataFrame", {"to_numpy": lambda frame, dtype=None: _whole_frame(frame).to_numpy(dtype)}
)
add_methods(
    "pandas.Series", {"to_numpy": lambda series, dtype=None: _whole_series(series).to_numpy(dtype)}
)
