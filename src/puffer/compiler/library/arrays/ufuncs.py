"""NumPy's elementwise functions, and the operators of arrays.

NumPy says which dtypes a call works in. What C does not compute exactly goes to NumPy's own loop.
"""

import operator
from typing import Any

import numpy as np

from puffer.compiler.front.registry import add_methods, implements, reads_lists, static
from puffer.compiler.library.arrays.converting import as_array, as_operand, dtype_for
from puffer.compiler.library.arrays.core import (
    MOST_DIMENSIONS,
    broadcast,
    cursor,
    get,
    indices,
    new_like,
    numpy,
    put,
    shape_in,
)
from puffer.compiler.library.intrinsics import (
    FLOATS,
    NO_ITEMS,
    assume,
    convert,
    is_array,
    is_constant,
    is_number,
    is_sequence,
    link,
    need,
    pure,
    unrolled,
)
from puffer.compiler.runtime.links import ufunc_loop

_CLIP: Any = np._core.umath.clip  # type: ignore[attr-defined]  # noqa: SLF001


def kind_of(operand: Any) -> Any:
    """A dtype, or int or float for a Python number, which takes the other operand's."""
    if is_array(operand):
        return operand.dtype
    return type(operand) if type(operand) in (int, float) else dtype_for(type(operand))


@static
def _loop_classes(ufunc: np.ufunc, kinds: tuple[Any, ...]) -> Any:
    if all(isinstance(kind, type) for kind in kinds):
        kinds = tuple(map(np.dtype, kinds))
    dtypes = ufunc.resolve_dtypes((*kinds, None))
    return (
        None
        if any(one.itemsize == 2 and one.kind == "f" for one in dtypes)
        else tuple(one.type for one in dtypes)
    )


@static
def common_class(kinds: tuple[Any, ...]) -> Any:
    return np.result_type(*(kind(0) if isinstance(kind, type) else kind for kind in kinds)).type


def mapped(kernel: Any, cls: Any, operands: Any) -> Any:
    """`kernel` for each element. It gives a number, if no operand has an axis."""
    shape, sources = NO_ITEMS, NO_ITEMS
    for operand in operands:
        shape, sources = broadcast(shape, shape_in(operand)), (*sources, cursor(operand))
    if not shape:
        return convert(kernel(*_at(sources, ())), cls, True)
    made = new_like(np.dtype(cls), shape, *operands)
    goal = cursor(made, False)
    for index in indices(shape):
        put(goal, index, kernel(*_at(sources, index)))
    return made


def _at(sources: Any, index: Any) -> Any:
    values: Any = ()
    for source in sources:
        values = (*values, get(source, index))
    return values


def _applied(ufunc: Any, kernel: Any, *operands: Any) -> Any:
    kinds, lone = NO_ITEMS, 0
    for k in unrolled(len(operands)):
        kinds = (*kinds, kind_of(operands[k]))
        lone |= (not shape_in(operands[k])) << k
    classes = _loop_classes(ufunc, kinds)
    assume(classes is not None, "a result of float16")

    def on_elements(*values: Any) -> Any:
        own: Any = ()
        for k in unrolled(len(values)):
            own = (*own, convert(values[k], classes[k], type(values[k]) is not int))
        return kernel(lambda: by_numpy(ufunc, lone, *own), *own)

    return mapped(on_elements, classes[-1], operands)


def by_numpy(ufunc: Any, lone: Any, *values: Any) -> Any:
    cls = type(values[0])
    assume(issubclass(cls, np.floating), "this function of integers")
    name = "float" if cls is np.float32 else "double"
    loop = link(ufunc_loop, ufunc, np.dtype(cls))
    if cls is np.float64 and len(values) == 1:
        return pure(cls, "pc_loop_unary((void *){0}, {1}, {2})", loop, lone, values[0])
    template = "pc_loop_" + name + "((void *){0}, {1}, {2}, {3}, {4}, {5})"
    return pure(cls, template, loop, len(values), lone, *(*values, 0, 0)[:3])


def _into(out: Any, value: Any) -> Any:
    if out is None:
        return value
    need(np.can_cast(value.dtype, out.dtype, "same_kind"), "the result does not fit the array")
    need(len(shape_in(value)) <= out.ndim, "the shapes do not match")
    out[...] = value if is_array(value) else as_array(value)
    return out


def _ufunc(ufunc: np.ufunc, kernel: Any) -> None:
    """`kernel` takes a function that asks NumPy's loop, and then the elements."""

    def unary(x: Any, /, out: Any = None) -> Any:
        return _into(out, _applied(ufunc, kernel, as_operand(x)))

    def binary(a: Any, b: Any, /, out: Any = None) -> Any:
        return _into(out, _applied(ufunc, kernel, as_operand(a), as_operand(b)))

    implements(ufunc, folds=True)(reads_lists(MOST_DIMENSIONS)(unary if ufunc.nin == 1 else binary))


def _by_operator(function: Any) -> Any:
    return lambda ask, *values: function(*values)


def _in_c(name: str) -> Any:
    def kernel(ask: Any, x: Any) -> Any:
        if not isinstance(x, FLOATS):
            return x
        return pure(
            type(x), "__builtin_" + name + ("f({0})" if type(x) is np.float32 else "({0})"), x
        )

    return kernel


def _is_zero_tie(a: Any, b: Any) -> Any:
    return pure(bool, "{0} == {1} && !__builtin_signbit({0}) != !__builtin_signbit({1})", a, b)


def _extreme(beats: Any) -> Any:
    def kernel(ask: Any, a: Any, b: Any) -> Any:
        if isinstance(a, FLOATS) and (a != a or b != b or _is_zero_tie(a, b)):
            return ask()
        return a if beats(a, b) else b

    return kernel


def _clipped(ask: Any, x: Any, low: Any, high: Any) -> Any:
    if low < x < high:
        return x
    if isinstance(x, FLOATS):
        is_plain = x == x and low < high and not _is_zero_tie(x, low) and not _is_zero_tie(x, high)
        if not is_plain:
            return ask()
    return min(max(x, low), high)


def _sign(ask: Any, x: Any) -> Any:
    return x if x != x else type(x)(int(x > 0) - int(x < 0))


def _power(ask: Any, a: Any, b: Any) -> Any:
    return ask() if isinstance(a, FLOATS) else a**b


def _reciprocal(ask: Any, x: Any) -> Any:
    assume(isinstance(x, FLOATS), "the reciprocal of an integer")
    return 1 / x


_KERNELS: dict[str, Any] = {
    "add": _by_operator(operator.add),
    "subtract": _by_operator(operator.sub),
    "multiply": _by_operator(operator.mul),
    "divide": _by_operator(operator.truediv),
    "floor_divide": _by_operator(operator.floordiv),
    "remainder": _by_operator(operator.mod),
    "bitwise_and": _by_operator(operator.and_),
    "bitwise_or": _by_operator(operator.or_),
    "bitwise_xor": _by_operator(operator.xor),
    "left_shift": _by_operator(operator.lshift),
    "right_shift": _by_operator(operator.rshift),
    "negative": _by_operator(operator.neg),
    "positive": _by_operator(operator.pos),
    "invert": _by_operator(operator.invert),
    "absolute": _by_operator(abs),
    "fabs": _by_operator(abs),
    "square": lambda ask, x: x * x,
    "isnan": lambda ask, x: x != x,
    "isinf": lambda ask, x: isinstance(x, FLOATS) and abs(x) == np.inf,
    "isfinite": lambda ask, x: x - x == 0 if isinstance(x, FLOATS) else True,
    "logical_not": lambda ask, x: not x,
    "logical_and": lambda ask, a, b: bool(a) & bool(b),
    "logical_or": lambda ask, a, b: bool(a) | bool(b),
    "logical_xor": lambda ask, a, b: bool(a) ^ bool(b),
    "maximum": _extreme(operator.gt),
    "minimum": _extreme(operator.lt),
    "sign": _sign,
    "power": _power,
    "reciprocal": _reciprocal,
    **{name: _in_c(name) for name in ("sqrt", "floor", "ceil", "trunc", "rint")},
}
_BY_NUMPY = (
    "sin cos tan arcsin arccos arctan arctan2 sinh cosh tanh arcsinh arctanh exp exp2 expm1 log "
    "log2 log10 log1p logaddexp cbrt hypot deg2rad rad2deg radians degrees fmod copysign"
)
for _name, _kernel in (
    dict.fromkeys(_BY_NUMPY.split(), lambda ask, *values: ask()) | _KERNELS
).items():
    _ufunc(getattr(np, _name), _kernel)


def _comparison(ufunc: np.ufunc, compare: Any) -> None:
    """Numbers compare as the elements of arrays do, and so need no conversion."""

    def function(a: Any, b: Any, /) -> Any:
        return _compared(compare, as_operand(a), as_operand(b))

    implements(ufunc, folds=True)(reads_lists(MOST_DIMENSIONS)(function))


def _compared(compare: Any, a: Any, b: Any) -> Any:
    assume(_family(a) == _family(b), "comparing numbers, str and bytes with each other")
    return mapped(compare, np.bool_, (a, b))


def _family(operand: Any) -> Any:
    cls = operand.dtype.type if is_array(operand) else type(operand)
    return issubclass(cls, str) + 2 * issubclass(cls, bytes)


def _operator(function: Any, is_mirrored: bool) -> Any:
    def method(self: Any, other: Any) -> Any:
        is_operand = (
            is_array(other)
            or is_number(other)
            or is_sequence(other)
            or isinstance(other, str | bytes)
        )
        assume(is_operand, "an operator between an array and something that is not numbers")
        return function(other, self) if is_mirrored else function(self, other)

    return method


def _in_place(function: Any) -> Any:
    return lambda self, other: _into(self, function(self, other))


def _raised(base: Any, exponent: Any) -> Any:
    """`**` on an array of floats has shortcuts of its own."""
    if is_array(base) and base.dtype.kind == "f" and type(exponent) in (int, float):
        if exponent == 2:
            return np.square(base)
        if exponent == 0.5:
            return np.sqrt(base)
        if exponent == -1:
            return np.reciprocal(base)
    assume(not is_array(base) or base.dtype.kind != "b", "a power of bools")
    return np.power(base, exponent)


_COMPARISONS = {"eq": "equal", "ne": "not_equal", "lt": "less", "le": "less_equal"}
_COMPARISONS |= {"gt": "greater", "ge": "greater_equal"}
for _name, _own in _COMPARISONS.items():
    _comparison(getattr(np, _own), getattr(operator, _name))
    add_methods(np.ndarray, {f"__{_name}__": _operator(getattr(np, _own), False)})
_OPERATORS = {
    "add": np.add,
    "sub": np.subtract,
    "mul": np.multiply,
    "truediv": np.divide,
    "floordiv": np.floor_divide,
    "mod": np.remainder,
    "pow": _raised,
    "and": np.bitwise_and,
    "or": np.bitwise_or,
    "xor": np.bitwise_xor,
    "lshift": np.left_shift,
    "rshift": np.right_shift,
    "matmul": np.matmul,
}
for _name, _function in _OPERATORS.items():
    add_methods(
        np.ndarray,
        {
            f"__{_name}__": _operator(_function, False),
            f"__r{_name}__": _operator(_function, True),
            f"__i{_name}__": _in_place(_function),
        },
    )
for _name, _function in {
    "neg": np.negative,
    "pos": np.positive,
    "abs": np.abs,
    "invert": np.invert,
}.items():
    add_methods(np.ndarray, {f"__{_name}__": _function})


@numpy(np.clip, method="clip")
def clip(
    a: Any,
    a_min: Any = None,
    a_max: Any = None,
    out: Any = None,
    *,
    min: Any = None,
    max: Any = None,
) -> Any:
    low, high = min if a_min is None else a_min, max if a_max is None else a_max
    a = convert(a, dtype_for(type(a)).type) if is_number(a) else as_array(a)
    if low is None or high is None:
        return np.minimum(a, high, out) if low is None else np.maximum(a, low, out)
    return _into(out, _applied(_CLIP, _clipped, a, as_operand(low), as_operand(high)))


@numpy(np.where)
def where(condition: Any, *choices: Any) -> Any:
    if not choices:
        return np.nonzero(condition)
    x, y = choices
    return _where(as_array(condition), as_operand(x), as_operand(y))


def _where(condition: Any, x: Any, y: Any) -> Any:
    cls = common_class((kind_of(x), kind_of(y)))

    def pick(is_first: Any, a: Any, b: Any) -> Any:
        return convert(a, cls) if is_first else convert(b, cls)

    return as_array(mapped(pick, cls, (condition, x, y)))


@numpy(np.round, np.around, method="round")
def round_(a: Any, decimals: Any = 0) -> Any:
    a = convert(a, dtype_for(type(a)).type) if is_number(a) else as_array(a)
    assume(is_constant(decimals) and 0 <= decimals <= 8 and a.dtype.kind != "b", "this rounding")
    if a.dtype.kind != "f":
        assume(not is_array(a), "rounding an array of integers")
        return a
    return np.rint(a * 10.0**decimals) / 10.0**decimals if decimals else np.rint(a)


@numpy(np.nan_to_num)
def nan_to_num(x: Any, *, nan: Any = 0.0, posinf: Any = None, neginf: Any = None) -> Any:
    x = as_array(x)
    if x.dtype.kind != "f":
        return x.copy("K") if x.ndim else x[()]
    cls, limits = x.dtype.type, np.finfo(x.dtype)

    def replaced(value: Any) -> Any:
        if value == np.inf:
            return limits.max if posinf is None else cls(posinf)
        if value == -np.inf:
            return limits.min if neginf is None else cls(neginf)
        return value if value == value else cls(nan)

    return mapped(replaced, cls, (x,))


@numpy(np.isclose)
def isclose(a: Any, b: Any, rtol: Any = 1e-5, atol: Any = 1e-8) -> Any:
    a, b = as_operand(a), as_operand(b)
    b = (
        float(b)
        if type(b) in (bool, int, float)
        else as_array(b, common_class((kind_of(b), float)))
    )
    return np.less_equal(abs(a - b), atol + rtol * abs(b)) & np.isfinite(b) | np.equal(a, b)


@numpy(np.allclose)
def allclose(a: Any, b: Any, rtol: Any = 1e-5, atol: Any = 1e-8) -> Any:
    return bool(np.all(isclose(a, b, rtol, atol)))


@numpy(np.array_equal)
def array_equal(a1: Any, a2: Any) -> Any:
    return _all_equal(as_array(a1), as_array(a2))


def _all_equal(a: Any, b: Any) -> Any:
    if a.shape != b.shape:
        return False
    assume(_family(a) == _family(b), "comparing numbers with strings")
    first, second = cursor(a, False), cursor(b, False)
    return all(get(first, index) == get(second, index) for index in indices(a.shape))
