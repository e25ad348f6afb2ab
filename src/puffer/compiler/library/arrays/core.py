"""Arrays' headers, and loops over their elements."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from puffer.compiler.back.ir import DATA_OF_ARRAY, Op, Role
from puffer.compiler.front.interpreter import Interpreter
from puffer.compiler.front.registry import (
    Function,
    add_methods,
    implements,
    macro,
    reads_lists,
    static,
)
from puffer.compiler.front.values import NOTHING, Single, Value, c_type, constant, fixed
from puffer.compiler.library.intrinsics import (
    assume,
    c,
    convert,
    is_array,
    is_constant,
    is_fixed,
    is_number,
    need,
    pure,
    unrolled,
    upto,
    whole,
)
from puffer.compiler.model.kinds import SCALARS, Kind
from puffer.compiler.model.tags import element_bytes
from puffer.compiler.model.types import Array, Scalar, Text

MOST_DIMENSIONS = 8


def numpy(*targets: Any, method: str | None = None) -> Callable[[Function], Function]:
    """Implements NumPy's functions, and the array method that takes the same arguments."""

    def register(function: Any) -> Any:
        implements(*targets)(reads_lists(MOST_DIMENSIONS)(function))
        if method:
            add_methods(np.ndarray, {method: function})
        return function

    return register


def _listed(count: int, first: int) -> str:
    return "(int64_t[]){{" + ", ".join([*(f"{{{first + i}}}" for i in range(count)), "0"]) + "}}"


def _sizes(items: tuple[Value, ...]) -> tuple[int | None, ...]:
    return tuple(item.constant if item.is_constant else None for item in items)


@macro
def new_array(cx: Interpreter, dtype: Value, shape: Single, is_dense: Value = NOTHING) -> Value:
    """Its elements are not set. With `is_dense` False, its axes may then be laid out anew."""
    own, sizes = dtype.constant, cx.items(shape)
    if not (own.type in SCALARS or own.kind in "US") or not own.isnative:
        cx.unsupported(f"an array of {own}")
    if len(sizes) > MOST_DIMENSIONS:
        cx.unsupported(f"an array of more than {MOST_DIMENSIONS} dimensions")
    atom = Array(own, _sizes(sizes), is_dense.constant is not False, cx.new_node((Kind.ARRAY,)))
    template = f"pc_new_array(t, {element_bytes(atom)}, {len(sizes)}, {_listed(len(sizes), 0)})"
    made, size = (
        Single(atom, cx.declare("void *")),
        _dense_strides(element_bytes(atom), (0, *atom.shape))[0],
    )
    codes = tuple(cx.payload(one) for one in sizes)  # type: ignore[arg-type]
    cx.code.append(Op(Role.PURE, template, codes, made.code, fixed_bytes=size))
    made.header = cx.number(int, DATA_OF_ARRAY, made.code), sizes
    return made


@macro
def view(
    cx: Interpreter,
    parent: Single,
    offset: Single,
    shape: Single,
    strides: Single,
    is_dense: Value = NOTHING,
) -> Value:
    sizes, steps = cx.items(shape), cx.items(strides)
    if len(sizes) > MOST_DIMENSIONS:
        cx.unsupported(f"an array of more than {MOST_DIMENSIONS} dimensions")
    dense = _dense_strides(element_bytes(parent.atom), _sizes(sizes))
    fits = all(a is not None and a == b for a, b in zip(_sizes(steps), dense, strict=True))
    atom = Array(
        parent.atom.dtype, _sizes(sizes), fits or bool(is_dense.constant), parent.atom.node
    )
    template = f"pc_new_view(t, {{0}}, {{1}}, {len(sizes)}, {_listed(2 * len(sizes), 2)})"
    codes = map(cx.payload, [parent, offset, *sizes, *steps])  # type: ignore[arg-type]
    made = Single(atom, cx.pure("void *", template, *codes))
    start = cx.number(int, "{0} + {1}", cx.apply(address_of, parent).code, cx.payload(offset))
    made.header = start, sizes + steps
    return made


@macro
def foreign_array(
    cx: Interpreter, dtype: Value, address: Single, shape: Single, strides: Single
) -> Value:
    """An array over another library's memory."""
    sizes, steps = cx.items(shape), cx.items(strides)
    atom = Array(dtype.constant, _sizes(sizes), False, cx.new_node((Kind.ARRAY,)))
    template = f"pc_foreign_array(t, {{0}}, {len(sizes)}, {_listed(2 * len(sizes), 1)})"
    codes = map(cx.payload, [address, *sizes, *steps])  # type: ignore[arg-type]
    made = Single(atom, cx.pure("void *", template, *codes))
    made.header = address, sizes + steps
    return made


def _dense_strides(last: int | None, shape: tuple[int | None, ...]) -> list[int | None]:
    strides: list[int | None] = []
    for size in reversed(shape):
        strides.insert(0, last)
        last = None if last is None or size is None else last * size
    return strides


def _dims(cx: Interpreter, array: Single, known: Any, first: int) -> Value:
    def dim(place: int) -> Value:
        if array.header and place < len(array.header[1]):
            return array.header[1][place]
        return cx.number(int, f"PC_ARRAY_OF({{0}})->dims[{place}]", array.code)

    return fixed(
        tuple, [dim(first + i) if size is None else constant(size) for i, size in enumerate(known)]
    )


@macro
def shape_of(cx: Interpreter, array: Single) -> Value:
    return _dims(cx, array, array.atom.shape, 0)


@macro
def strides_of(cx: Interpreter, array: Single) -> Value:
    atom = array.atom
    known = _dense_strides(element_bytes(atom) if atom.is_dense else None, atom.shape)
    return _dims(cx, array, known, len(known))


@macro
def dtype_of(cx: Interpreter, array: Single) -> Any:
    return array.atom.dtype


@macro
def width_of(cx: Interpreter, array: Single) -> int:
    return element_bytes(array.atom)


@macro
def is_known_dense(cx: Interpreter, array: Single) -> Any:
    return array.atom.is_dense


def is_dense(array: Any) -> Any:
    return is_known_dense(array) or pure(
        bool, "pc_is_dense({0}, {1}, {2})", array, width_of(array), array.ndim
    )


@macro
def address_of(cx: Interpreter, array: Single) -> Any:
    return array.header[0] if array.header else cx.number(int, DATA_OF_ARRAY, array.code)


@macro
def written(cx: Interpreter, array: Single) -> Value:
    if array.atom.dtype.kind in "US":
        cx.unsupported("writing to an array of strings")
    cx.writable(array)
    return array


def will_write(array: Any) -> None:
    c(None, "pc_will_write_all(t, {0}, {1}, {2})", written(array), width_of(array), array.ndim)


class Cursor(NamedTuple):
    """What a loop needs of an array, read once before it starts."""

    address: Any
    strides: Any
    dtype: Any


@macro
def offset_of(cx: Interpreter, index: Single, strides: Single) -> Value:
    """The two are lined up at their ends."""
    pairs = list(zip(reversed(cx.items(index)), reversed(cx.items(strides)), strict=False))
    if all(part.is_constant for pair in pairs for part in pair):
        return constant(sum(i.constant * stride.constant for i, stride in pairs))
    template = " + ".join(f"{{{2 * k}}} * {{{2 * k + 1}}}" for k in range(len(pairs)))
    return cx.number(int, template, *(cx.payload(part) for pair in pairs for part in pair))  # type: ignore[arg-type]


def _element(dtype: np.dtype) -> tuple[Any, str]:
    """Its atom, and C for the one at an address and an offset."""
    atom = Text(dtype.type) if dtype.kind in "US" else Scalar(dtype.type)
    name = (
        c_type(atom)
        if dtype.kind in "USf"
        else "uint8_t"
        if dtype.kind == "b"
        else f"{dtype.name}_t"
    )
    return atom, f"*({name} *)({{0}} + {{1}})"


@macro
def peek(cx: Interpreter, dtype: Value, address: Single, offset: Single) -> Value:
    atom, place = _element(dtype.constant)
    place += " != 0" if atom.cls is np.bool_ else ""
    return Single(atom, cx.pure(c_type(atom), place, cx.payload(address), cx.payload(offset)))


@macro
def poke(cx: Interpreter, dtype: Value, address: Single, offset: Single, value: Single) -> None:
    atom, place = _element(dtype.constant)
    assert value.atom.cls is atom.cls
    cx.effect(f"{place} = {{2}}", *map(cx.payload, (address, offset, value)))


def cursor(source: Any, broadcasts: Any = True) -> Any:
    """For an array or a number. Along an axis of one element, any index gives that element."""
    if not is_array(source):
        return source
    strides: Any = ()
    for k in unrolled(source.ndim):
        size, stride = source.shape[k], strides_of(source)[k]
        if is_constant(size):
            stride = 0 if size == 1 else stride
        elif broadcasts:
            stride = pure(int, "{0} == 1 ? 0 : {1}", size, stride)
        strides = (*strides, stride)
    return Cursor(address_of(source), strides, source.dtype)


def get(source: Any, index: Any) -> Any:
    if not is_fixed(source):
        return source
    return peek(source.dtype, source.address, offset_of(index, source.strides))


def put(target: Any, index: Any, value: Any, wraps: Any = True) -> None:
    value = convert(value, target.dtype.type, wraps)
    poke(target.dtype, target.address, offset_of(index, target.strides), value)


def indices(shape: Any, head: Any = ()) -> Iterator[Any]:
    if len(head) == len(shape):
        yield head
    else:
        for i in upto(shape[len(head)]):
            yield from indices(shape, (*head, i))


def elements(array: Any) -> Iterator[Any]:
    source = cursor(array, False)
    for index in indices(array.shape):
        yield get(source, index)


def product(sizes: Any) -> Any:
    total = 1
    for size in sizes:
        total = total * size if is_constant((total, size)) else pure(int, "{0} * {1}", total, size)
    return total


def as_shape(shape: Any) -> Any:
    sizes: Any = ()
    for size in (shape,) if is_number(shape) else (*shape,):
        need(not isinstance(size, bool), "a bool is no size")
        sizes = (*sizes, whole(size))
    return sizes


def shape_in(operand: Any) -> Any:
    return operand.shape if is_array(operand) else ()


def broadcast(first: Any, second: Any) -> Any:
    if len(first) < len(second):
        return broadcast(second, first)
    lead = len(first) - len(second)
    shape = first[:lead]
    for k in unrolled(len(second)):
        shape = (*shape, _joint(first[lead + k], second[k]))
    return shape


def _joint(a: Any, b: Any) -> Any:
    need((a == b) | (a == 1) | (b == 1), "the shapes do not match")
    if is_constant(a):
        return b if a == 1 else a
    return _joint(b, a) if is_constant(b) else pure(int, "{0} == 1 ? {1} : {0}", a, b)


def new_like(dtype: Any, shape: Any, *operands: Any) -> Any:
    """NumPy lays a result out as its operands are, which the order of a later sum shows."""
    plain = 0
    for k in unrolled(len(shape)):
        plain = plain << 4 | k
    order: Any = None
    for operand in operands:
        if is_array(operand) and operand.ndim > 1 and operand.ndim == len(shape):
            if is_known_dense(operand):
                return new_array(dtype, shape)
            own = pure(int, "pc_axis_order({0}, {1})", operand, len(shape))
            order = own if order is None else own if own == order else plain
    if order is None:
        return new_array(dtype, shape)
    made = new_array(dtype, shape, False)
    c(None, "pc_lay_out({0}, {1}, {2}, {3})", made, width_of(made), len(shape), order)
    return made


def copy_into(target: Any, source: Any, may_copy_whole: Any = True) -> Any:
    """`source` is a number, or an array that broadcasts to `target` and does not overlap it.

    A wide load of elements that were just written one by one would wait for those stores.
    """
    shape = target.shape
    if is_array(source):
        lead = len(shape) - source.ndim
        for k in unrolled(source.ndim):
            size = source.shape[k]
            need(
                size == 1 or (k + lead >= 0 and size == shape[k + lead]), "the shapes do not match"
            )
        is_alike = (
            source.dtype == target.dtype and is_known_dense(source) and is_known_dense(target)
        )
        if may_copy_whole and is_alike and source.size == target.size:
            size = target.size * width_of(target)
            c(None, "pc_copy({0}, {1}, {2})", address_of(target), address_of(source), size)
            return target
    else:
        source = convert(source, target.dtype.type)
        if is_known_dense(target) and is_constant(source) and _is_all_zeros(source):
            c(None, "pc_zero({0}, {1})", address_of(target), target.size * width_of(target))
            return target
    origin, goal = cursor(source), cursor(target, False)
    for index in indices(shape):
        put(goal, index, get(origin, index))
    return target


@static
def _is_all_zeros(value: Any) -> bool:
    return not any(value.tobytes())


def axis_of(axis: Any, dimensions: Any) -> Any:
    assume(is_constant(axis) and is_number(axis), "an axis that is not one constant number")
    need(-dimensions <= axis < dimensions, "an axis is out of range")
    return whole(axis) % dimensions


def permuted(array: Any, order: Any) -> Any:
    shape: Any = ()
    strides: Any = ()
    for k in order:
        shape, strides = (*shape, array.shape[k]), (*strides, strides_of(array)[k])
    return array if order == unrolled(array.ndim) else view(array, 0, shape, strides)


@static
def moved(dimensions: int, axis: int, place: int) -> tuple[int, ...]:
    """The order of the axes once one is moved."""
    order = [k for k in range(dimensions) if k != axis]
    return (*order[:place], axis, *order[place:])
