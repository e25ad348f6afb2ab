"""Making and rounding numbers, and the methods of Python's and NumPy's."""

from typing import Any

import numpy as np

from puffer.compiler.front.registry import implements, methods_of, reads_lists, static
from puffer.compiler.library.intrinsics import (
    FLOATS,
    assume,
    convert,
    has_own,
    is_array,
    is_number,
    need,
    pure,
    unsupported,
    whole,
)
from puffer.compiler.model.kinds import SCALARS

NUMPY_SCALARS = tuple(cls for cls in SCALARS if issubclass(cls, np.generic))


def number(value: Any) -> Any:
    """As `float` and `int` take their argument. NumPy warns of any array that has an axis."""
    if is_array(value):
        need(value.ndim == 0, "an array with an axis is no number")
        return value[()]
    return value if is_number(value) else unsupported("making a number of a", value)


@implements(float, folds=True)
def float_(value: Any = 0.0) -> Any:
    return value.__float__() if has_own(value, "__float__") else convert(number(value), float)


@implements(int, folds=True)
def int_(value: Any = 0) -> Any:
    return value.__int__() if has_own(value, "__int__") else convert(number(value), int)


def _maker(cls: type) -> Any:
    @reads_lists(8)
    def make(value: Any = 0) -> Any:
        if is_number(value):
            return convert(value, cls)
        array: Any = np.asarray(value, cls)
        return array if array.ndim else array[()]

    return make


for _cls in NUMPY_SCALARS:
    implements(_cls, folds=True)(_maker(_cls))


@implements(round, folds=True)
def round_(number: Any, ndigits: Any = None) -> Any:
    need(is_number(number) and not isinstance(number, np.bool_), "it cannot be rounded")
    if ndigits is None:
        return int(
            pure(float, "__builtin_rint({0})", number) if isinstance(number, FLOATS) else number
        )
    if isinstance(number, np.generic):
        return np.round(number, ndigits)
    assume(0 <= whole(ndigits) <= 22, "rounding to this many digits")
    return (
        pure(float, "pc_round({0}, {1})", number, ndigits) if type(number) is float else int(number)
    )


@implements(divmod, folds=True)
def divmod_(a: Any, b: Any) -> Any:
    assume(is_number(a) and is_number(b), "divmod of these")
    return a // b, a % b


@static
def python_class(cls: type) -> type:
    return type(cls().item())


@methods_of(int, bool)
class Int:
    def bit_length(self: Any) -> Any:
        return pure(int, "{0} ? 64 - __builtin_clzll({0}) : 0", abs(self))

    def bit_count(self: Any) -> Any:
        return pure(int, "__builtin_popcountll({0})", abs(self))


@methods_of(float)
class Float:
    def is_integer(self: Any) -> Any:
        return pure(bool, "{0} - __builtin_floor({0}) == 0", self)


def _as_on_array(name: str) -> Any:
    def method(self: Any, *args: Any) -> Any:
        return getattr(np, name)(self, *args)

    return method


@methods_of(*NUMPY_SCALARS)
class NumpyScalar:
    dtype = property(lambda self: np.dtype(type(self)))
    shape = property(lambda self: ())
    ndim = property(lambda self: 0)
    size = property(lambda self: 1)
    any, all, sum, mean, min, max, clip, round = map(
        _as_on_array, ("any", "all", "sum", "mean", "min", "max", "clip", "round")
    )
    reshape, ravel = _as_on_array("reshape"), _as_on_array("ravel")
    flatten = ravel

    def item(self: Any) -> Any:
        return convert(self, python_class(type(self)))

    tolist = item

    def astype(self: Any, dtype: Any) -> Any:
        return convert(self, np.dtype(dtype).type, True)

    def copy(self: Any) -> Any:
        return self

    squeeze = copy


implements(np.dtype, np.finfo, np.iinfo, np.issubdtype, np.can_cast, np.promote_types, folds=True)(
    None
)
