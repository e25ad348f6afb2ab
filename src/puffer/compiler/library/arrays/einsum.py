"""`np.einsum` of two arrays, where NumPy adds its products one by one."""

import itertools
import math
import re
from fractions import Fraction
from typing import Any

import numpy as np

from puffer.compiler.front.registry import static
from puffer.compiler.library.arrays.converting import as_array
from puffer.compiler.library.arrays.core import (
    cursor,
    get,
    indices,
    is_known_dense,
    new_array,
    numpy,
    put,
)
from puffer.compiler.library.intrinsics import NO_ITEMS, assume, is_constant, pure

_MOST_PRODUCTS = 4096
_PROBED_PRODUCTS = 2048


@static
def _plan(subscripts: str, shapes: Any, dtype: np.dtype) -> Any:
    """The result's shape, the summed one, each operand's axes among those, and whether it fuses.

    NumPy's order of sums depends on the shapes and on the CPU, so it is tried on random numbers.
    None if neither plain way gives its bits.
    """
    match = re.fullmatch(r"([a-zA-Z]+),([a-zA-Z]+)->([a-zA-Z]*)", subscripts.replace(" ", ""))
    if not match:
        return None
    np.einsum(subscripts, *map(np.zeros, shapes))  # it raises if they do not fit
    *operands, kept = match.groups()
    pairs = {*zip("".join(operands), sum(shapes, ()), strict=True)}
    labels, sizes = list(dict.fromkeys(kept + "".join(operands))), dict(pairs)
    shape = tuple(sizes[label] for label in labels)
    if len(pairs) > len(sizes) or not 0 < math.prod(shape) <= _MOST_PRODUCTS:
        return None
    axes = tuple(tuple(map(labels.index, one)) for one in operands)
    plan = shape[: len(kept)], shape[len(kept) :], axes
    ways = (False, True) if dtype == np.float64 else (False,)
    return next(((*plan, one) for one in ways if _agrees(subscripts, dtype, *plan, one)), None)


def _agrees(
    subscripts: str, dtype: np.dtype, kept: Any, summed: Any, axes: Any, is_fused: bool
) -> bool:
    rng, shape = np.random.default_rng(0), kept + summed
    for _ in range(1 + _PROBED_PRODUCTS // math.prod(shape)):
        a, b = (rng.uniform(-9, 9, [shape[k] for k in own]).astype(dtype) for own in axes)
        ours = np.zeros(kept, dtype)
        for index in itertools.product(*map(range, shape)):
            x, y = (one[tuple(index[k] for k in own)] for one, own in zip((a, b), axes))  # noqa: B905
            at = index[: len(kept)]
            ours[at] = (
                Fraction(x) * Fraction(y) + Fraction(ours[at]) if is_fused else x * y + ours[at]
            )
        theirs = np.einsum(subscripts, a, b)
        if ours.tobytes() != theirs.tobytes() or not theirs.flags.c_contiguous:
            return False
    return True


def _picked(index: Any, axes: Any) -> Any:
    own = NO_ITEMS
    for k in axes:
        own = (*own, index[k])
    return own


@numpy(np.einsum)
def einsum(subscripts: Any, *operands: Any) -> Any:
    assume(len(operands) == 2, "np.einsum of other than two arrays")
    a, b = as_array(operands[0]), as_array(operands[1])
    is_plain = a.dtype == b.dtype and a.dtype.kind == "f" and is_known_dense(a)
    assume(
        is_plain and is_known_dense(b) and is_constant((subscripts, a.shape, b.shape)),
        "np.einsum of these arrays",
    )
    plan = _plan(subscripts, (a.shape, b.shape), a.dtype)
    assume(plan is not None, "np.einsum with these subscripts; use @")
    kept, summed, axes, is_fused = plan
    made, first, second = new_array(a.dtype, kept), cursor(a, False), cursor(b, False)
    goal = cursor(made, False)
    for outer in indices(kept):
        total = a.dtype.type(0)
        for inner in indices(summed):
            index = (*outer, *inner)
            x, y = get(first, _picked(index, axes[0])), get(second, _picked(index, axes[1]))
            if is_fused:
                total = pure(np.float64, "__builtin_fma({0}, {1}, {2})", x, y, total)
            else:
                total = x * y + total
        put(goal, outer, total)
    return made if made.ndim else made[()]
