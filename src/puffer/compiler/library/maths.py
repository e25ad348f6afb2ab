"""The `math` module. Python calls the same C library."""

import math
from typing import Any

from puffer.compiler.front.registry import implements, reads_lists
from puffer.compiler.library.intrinsics import ABSENT, FLOATS, assume, need, pure, whole
from puffer.compiler.library.scalars import number

_NO_RESULT = "the result is out of range"


def _real(value: Any) -> Any:
    return float(number(value))


def _of_one(template: str) -> Any:
    def function(x: Any) -> Any:
        result = pure(float, template, _real(x))
        need(math.isfinite(result) or x != x or (math.isinf(x) and math.isinf(result)), _NO_RESULT)
        return result

    return function


def _of_two(template: str) -> Any:
    def function(x: Any, y: Any) -> Any:
        x, y = _real(x), _real(y)
        assume(math.isfinite(x) and math.isfinite(y), "this function of an infinity or a NaN")
        result = pure(float, template, x, y)
        need(math.isfinite(result), _NO_RESULT)
        return result

    return function


def _plain(result: type, template: str) -> Any:
    return lambda x: pure(result, template, _real(x))


def _to_int(template: str) -> Any:
    return lambda x: int(pure(float, template, x)) if isinstance(x, FLOATS) else _exactly(x)


def _exactly(x: Any) -> Any:
    assume(-(2**53) <= whole(x) <= 2**53, "rounding a huge integer")
    return int(x)


for (
    _name
) in "sin cos tan asin acos atan sinh cosh tanh exp expm1 log1p log2 log10 erf erfc".split():  # noqa: SIM905
    implements(getattr(math, _name), folds=True)(_of_one(f"{_name}({{0}})"))
for _name in ("isnan", "isinf", "isfinite"):
    implements(getattr(math, _name), folds=True)(_plain(bool, f"__builtin_{_name}({{0}}) != 0"))
for _name in ("floor", "ceil", "trunc"):
    implements(getattr(math, _name), folds=True)(_to_int(f"__builtin_{_name}({{0}})"))
for _name, _form in {"atan2": "atan2", "fmod": "fmod", "pow": "pc_pow_double"}.items():
    implements(getattr(math, _name), folds=True)(_of_two(f"{_form}({{0}}, {{1}})"))
implements(math.sqrt, folds=True)(_of_one("__builtin_sqrt({0})"))
implements(math.fabs, folds=True)(_plain(float, "__builtin_fabs({0})"))
implements(math.radians, folds=True)(_plain(float, f"{{0}} * {(math.pi / 180).hex()}"))
implements(math.degrees, folds=True)(_plain(float, f"{{0}} * {(180 / math.pi).hex()}"))
implements(math.factorial, math.comb, math.isqrt, math.gamma, folds=True)(None)
_natural_log = _of_one("log({0})")


@implements(math.log, folds=True)
def log(x: Any, base: Any = ABSENT, /) -> Any:
    return _natural_log(x) if base is ABSENT else _natural_log(x) / _natural_log(base)


@implements(math.copysign, folds=True)
def copysign(x: Any, y: Any) -> Any:
    assume(y == y, "the sign of a NaN")
    return pure(float, "__builtin_copysign({0}, {1})", _real(x), _real(y))


@implements(math.isclose, folds=True)
def isclose(a: Any, b: Any, *, rel_tol: Any = 1e-9, abs_tol: Any = 0.0) -> Any:
    a, b, rel_tol, abs_tol = _real(a), _real(b), _real(rel_tol), _real(abs_tol)
    need(not (rel_tol < 0 or abs_tol < 0), "a tolerance is negative")
    if a == b or math.isinf(a) or math.isinf(b):
        return a == b
    gap = abs(b - a)
    return gap <= abs(rel_tol * b) or gap <= abs(rel_tol * a) or gap <= abs_tol


@implements(math.gcd, folds=True)
def gcd(a: Any, b: Any) -> Any:
    a, b = abs(whole(a)), abs(whole(b))
    while b:
        a, b = b, a % b
    return a


@implements(math.prod)
@reads_lists(1)
def prod(items: Any, *, start: Any = 1) -> Any:
    for item in items:
        start = start * item
    return start


@implements(math.hypot, folds=True)
def hypot(*sides: Any) -> Any:
    """Python rounds it correctly but for the rarest near ties, which are left to it."""
    total = low = 0.0
    for side in sides:
        side = abs(_real(side))
        assume(side == 0 or 1e-100 < side < 1e100, "a length that is huge, tiny or not finite")
        square = side * side
        new = total + square
        low += _product_error(side, side) + ((max(total, square) - new) + min(total, square))
        total = new
    if not total:
        return 0.0
    root = math.sqrt(total)
    shift = ((total - root * root) - _product_error(root, root) + low) / (2 * root)
    assume(root + shift * 0.999999 == root + shift * 1.000001, "a length that is nearly a tie")
    return root + shift


def _product_error(a: Any, b: Any) -> Any:
    return pure(float, "fma({0}, {1}, -({0} * {1}))", a, b)


@implements(math.dist, folds=True)
@reads_lists(1)
def dist(p: Any, q: Any) -> Any:
    p, q = tuple(p), tuple(q)
    need(len(p) == len(q), "the points' lengths differ")
    gaps: Any = ()
    for a, b in zip((*p,), (*q,), strict=True):
        gaps = (*gaps, _real(a) - _real(b))
    return math.hypot(*gaps)
