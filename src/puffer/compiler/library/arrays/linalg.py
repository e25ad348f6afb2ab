"""Products and norms. Those of floats go through NumPy's own BLAS, which sets the order of sums."""

from typing import Any

import numpy as np

from puffer.compiler.library.arrays.converting import as_array
from puffer.compiler.library.arrays.core import address_of, is_dense, new_array, numpy, strides_of
from puffer.compiler.library.intrinsics import assume, c, link, need
from puffer.compiler.runtime.links import dtype_function, ufunc_loop


def _alike(a: Any, b: Any) -> Any:
    dtype = np.promote_types(a.dtype, b.dtype)
    assume(0 < a.ndim <= 2 and 0 < b.ndim <= 2, "a product of arrays with these axes")
    need(a.shape[-1] == b.shape[0], "the shapes do not match")
    assume(
        a.ndim == 1 or a.dtype == dtype or is_dense(a), "a product that converts a strided matrix"
    )
    assume(
        b.ndim == 1 or b.dtype == dtype or is_dense(b), "a product that converts a strided matrix"
    )
    return as_array(a, dtype), as_array(b, dtype)


@numpy(np.matmul)
def matmul(x1: Any, x2: Any) -> Any:
    return _matmul(*_alike(as_array(x1), as_array(x2)))


def _matmul(a: Any, b: Any) -> Any:
    made = new_array(a.dtype, a.shape[:-1] + b.shape[1:])
    rows, left = (a.shape[0], strides_of(a)) if a.ndim > 1 else (1, (0, *strides_of(a)))
    columns, right = (b.shape[1], strides_of(b)) if b.ndim > 1 else (1, (*strides_of(b), 0))
    out = (strides_of(made)[0] if a.ndim > 1 else 0, strides_of(made)[-1] if b.ndim > 1 else 0)
    c(
        None,
        "pc_matmul((void *){0}, {1}, {2}, {3}, "
        "(int64_t[]){{{4}, {5}, {6}, {7}, {8}, {9}, {10}, {11}, {12}}})",
        link(ufunc_loop, np.matmul, a.dtype),
        *(address_of(a), address_of(b), address_of(made)),
        *(rows, len(b), columns, *left, *right, *out),
    )
    return made if made.ndim else made[()]


@numpy(np.dot, method="dot")
def dot(a: Any, b: Any) -> Any:
    return _dot(*_alike(as_array(a), as_array(b)))


def _dot(a: Any, b: Any) -> Any:
    if a.dtype.kind != "f":
        return _matmul(a, b)
    if a.ndim > 1 or b.ndim > 1:
        is_plain = is_dense(a) and is_dense(b) and min(a.shape + b.shape) > 1
        assume(is_plain, "np.dot of a strided or thin matrix; use @")
        return _matmul(a, b)
    assume(strides_of(a)[0] > 0 and strides_of(b)[0] > 0, "np.dot of a reversed array")
    if len(a) == 1:
        return a[0] * b[0]
    made = new_array(a.dtype, ())
    c(
        None,
        "((pc_dot *){0})({1}, {2}, {3}, {4}, {5}, {6}, NULL)",
        link(dtype_function, a.dtype, "dot"),
        *(
            address_of(a),
            strides_of(a)[0],
            address_of(b),
            strides_of(b)[0],
            address_of(made),
            len(a),
        ),
    )
    return made[()]


@numpy(np.outer)
def outer(a: Any, b: Any) -> Any:
    return np.ravel(a).reshape(-1, 1) * np.ravel(b)


@numpy(np.cross)
def cross(a: Any, b: Any) -> Any:
    u, v = as_array(a), as_array(b)
    assume(u.shape == (3,) and v.shape == (3,), "a cross product of these shapes")
    return np.array(
        [u[1] * v[2] - u[2] * v[1], u[2] * v[0] - u[0] * v[2], u[0] * v[1] - u[1] * v[0]]
    )


@numpy(np.linalg.norm)
def norm(x: Any, ord: Any = None, axis: Any = None, keepdims: Any = False) -> Any:
    array = as_array(x)
    return _norm(array if array.dtype.kind == "f" else array.astype(float), ord, axis, keepdims)


def _norm(array: Any, order: Any, axis: Any, keepdims: Any) -> Any:
    if axis is None and (order is None or (order == 2 and array.ndim == 1)):
        assume(not keepdims and (array.ndim == 1 or is_dense(array)), "this norm")
        return np.sqrt(array.ravel().dot(array.ravel()))
    assume(axis is not None or array.ndim == 1, "this norm of a matrix")
    if order is None or order == 2:
        return np.sqrt((array * array).sum(axis, keepdims=keepdims))
    if order == 1:
        return abs(array).sum(axis, keepdims=keepdims)
    assume(order == np.inf, "this norm")
    return abs(array).max(axis, keepdims=keepdims)
