"""NumPy's Generator and RandomState, which draw the same bits in the same order here."""

import math
from typing import Any

import numpy as np

from puffer.compiler.front.interpreter import Interpreter
from puffer.compiler.front.registry import implements, macro, methods_of, reads_lists, static
from puffer.compiler.front.values import Single, Value
from puffer.compiler.library.arrays.converting import as_array, as_operand
from puffer.compiler.library.arrays.core import (
    address_of,
    as_shape,
    broadcast,
    cursor,
    get,
    indices,
    put,
    shape_in,
    will_write,
)
from puffer.compiler.library.arrays.searching import place_among
from puffer.compiler.library.intrinsics import (
    NO_ITEMS,
    WHOLES,
    assume,
    c,
    changed,
    is_array,
    is_number,
    is_sequence,
    need,
    pure,
    upto,
    whole,
)
from puffer.compiler.library.lists import swap
from puffer.compiler.library.texts import as_text
from puffer.compiler.model.kinds import Kind
from puffer.compiler.model.types import Ref

_BAD = "a parameter of the distribution is out of range"


def is_legacy(generator: Any) -> Any:
    return type(generator) is not np.random.Generator


def bits(generator: Any, result: Any, name: Any) -> Any:
    kind = "pc_twister_" if is_legacy(generator) else "pc_pcg_"
    return c(result, kind + name + "(t, {0})", changed(generator))


@static
def _call(name: str, count: int, is_twister: bool) -> str:
    source = f"PC_SOURCE({'pc_twister' if is_twister else 'pc_pcg'}, {{0}})"
    return f"{name}({', '.join([source, *(f'{{{i + 1}}}' for i in range(count))])})"


def _draw(generator: Any, result: Any, name: Any, *parameters: Any) -> Any:
    return c(
        result, _call(name, len(parameters), is_legacy(generator)), changed(generator), *parameters
    )


def _drawn(size: Any, cls: Any, one: Any, *given: Any) -> Any:
    """`one` takes a number for each parameter. Without a size or an array, it is the result."""
    shape, sources = NO_ITEMS, NO_ITEMS
    for parameter in given:
        operand = parameter if is_number(parameter) else as_operand(parameter)
        shape, sources = broadcast(shape, shape_in(operand)), (*sources, cursor(operand))

    def at(index: Any) -> Any:
        values: Any = ()
        for source in sources:
            values = (*values, get(source, index))
        return one(*values)

    if size is None and not shape:
        return at(())
    made = np.empty(shape if size is None else size, cls)
    need(broadcast(made.shape, shape) == made.shape, "the shapes do not match")
    assume(made.size or not given, "drawing no numbers")
    goal = cursor(made, False)
    for index in indices(made.shape):
        put(goal, index, at(index))
    return made


def _positive(x: Any) -> Any:
    need(x > 0, _BAD)
    return float(x)


def _not_negative(x: Any) -> Any:
    need(x > 0 or (x == 0 and math.copysign(1, x) > 0), _BAD)
    return float(x)


def _integer(generator: Any, low: Any, most: Any) -> Any:
    need(low <= most, "the range is empty")
    span = pure(int, "{0} - {1}", most, low)
    if pure(bool, "(uint64_t){0} < UINT32_MAX", span):
        name = "pc_twister_masked" if is_legacy(generator) else "pc_pcg_scaled"
        return c(int, "{2} + " + name + "(t, {0}, {1})", changed(generator), span, low)
    return _draw(generator, int, "pc_bounded", low, span, is_legacy(generator))


def _integers(generator: Any, low: Any, high: Any, size: Any, dtype: Any, endpoint: Any) -> Any:
    if high is None:
        low, high = 0, low
    own = np.dtype(dtype)
    assume(own.kind in "iu", "drawing integers of this dtype")
    limits, cls = np.iinfo(own), int if dtype is int else own.type

    def bounds(a: Any, b: Any) -> Any:
        least, most = int(a), int(b) - (not endpoint)
        need(
            limits.min <= least <= most and (own.itemsize == 8 or most <= limits.max), "a bad range"
        )
        return least, most

    if own.itemsize >= 4 or (size is None and is_number(low) and is_number(high)):
        if own.itemsize >= 4:
            return _drawn(
                size, own, lambda a, b: cls(_integer(generator, *bounds(a, b))), low, high
            )
        return _integers(generator, low, high, 1, dtype, endpoint)[0]
    assume(is_number(low) and is_number(high), "drawing narrow integers between arrays")
    made, (least, most) = np.empty(size, own), bounds(low, high)
    name = "random_bounded_uint8_fill" if own.itemsize == 1 else "random_bounded_uint16_fill"
    template = _call(name, 5, is_legacy(generator)).replace("{5}", "(void *){5}")
    c(
        None,
        template,
        changed(generator),
        least,
        most - least,
        made.size,
        is_legacy(generator),
        address_of(made),
    )
    return made


def _shuffle(generator: Any, items: Any, first: Any, pick: Any) -> Any:
    if is_array(items):
        will_write(items)
    for done in upto(len(items) - first):
        i = len(items) - 1 - done
        j = pick(i)
        if not is_array(items):
            swap(items, i, j)
            continue
        own = cursor(items, False)
        for inner in indices(items.shape[1:]):
            kept = get(own, (i, *inner))
            put(own, (i, *inner), get(own, (j, *inner)))
            put(own, (j, *inner), kept)
    return items


def _chances(p: Any, count: Any) -> Any:
    chances = as_array(p, np.float64)
    need(chances.shape == (count,) and all(one >= 0 for one in chances), "the chances are wrong")
    is_narrow = is_array(p) and p.dtype == np.float32
    assume(
        abs(sum(chances) - 1) < (3.4e-4 if is_narrow else 1.4e-8), "chances that do not sum to 1"
    )
    return chances


def _weighted(generator: Any, chances: Any, size: Any) -> Any:
    totals = chances.cumsum()
    totals = totals / totals[-1]
    return _drawn(
        size, np.int64, lambda: place_among(totals, bits(generator, float, "double"), True)
    )


def _distinct(generator: Any, count: Any, wanted: Any, chances: Any) -> Any:
    need(wanted <= count, "there are too few to choose from")
    if chances is not None:
        need(np.count_nonzero(chances) >= wanted, "there are too few to choose from")
        chances = chances.copy()
        found: Any = []
        while len(found) < wanted:
            for pick in _weighted(generator, chances, wanted - len(found)):
                if chances[pick]:
                    chances[pick] = 0
                    found.append(pick)
        return np.array(found, np.int64)
    if is_legacy(generator):
        return generator.permutation(count)[:wanted]
    if count > 10000 and wanted > count // 50:
        order = _shuffle(
            generator, np.arange(count), max(count - wanted, 1), lambda i: _integer(generator, 0, i)
        )
        return order[count - wanted :].copy()
    picks, taken = np.empty(wanted, np.int64), set()
    for k in upto(wanted):  # Floyd's algorithm
        pick = _integer(generator, 0, count - wanted + k)
        is_taken = pick in picks[:k] if wanted <= 32 else pick in taken
        picks[k] = count - wanted + k if is_taken else pick
        if wanted > 32:
            taken.add(int(picks[k]))
    return _shuffle(generator, picks, 1, lambda i: _integer(generator, 0, i))


def _picks(generator: Any, count: Any, size: Any, replace: Any, p: Any) -> Any:
    need(count > 0, "there is nothing to choose from")
    chances = None if p is None else _chances(p, count)
    if not replace:
        shape = () if size is None else as_shape(size)
        picks = _distinct(generator, count, math.prod(shape), chances)
        return int(picks[0]) if size is None else picks.reshape(shape)
    if p is not None:
        return _weighted(generator, chances, size)
    return _drawn(size, np.int64, lambda: _integer(generator, 0, count - 1))


@macro
def _family(cx: Interpreter, items: Single) -> str:
    """What NumPy would make of a sequence's items."""
    atom = items.atom
    own = (
        atom.node.rest.type
        if isinstance(atom, Ref)
        else [one for item in atom.items for one in item]
    )
    if own and all(one.kind in (Kind.STR, Kind.NP_STR) for one in own):
        return "strings"
    is_plain = [
        one.kind in (Kind.KNOWN, Kind.DICT)
        or (
            one.kind is Kind.OBJECT
            and not hasattr(one.cls, "__getitem__")
            and not issubclass(one.cls, int | float | np.generic)
        )
        for one in own
    ]
    return "objects" if own and all(is_plain) else "numbers"


class Common:
    def uniform(self: Any, low: Any = 0.0, high: Any = 1.0, size: Any = None) -> Any:
        def one(a: Any, b: Any) -> Any:
            span = float(b) - float(a)
            need(math.isfinite(span) and (is_legacy(self) or span >= 0), _BAD)
            return float(a) + span * bits(self, float, "double")

        return _drawn(size, float, one, low, high)

    def normal(self: Any, loc: Any = 0.0, scale: Any = 1.0, size: Any = None) -> Any:
        return _drawn(
            size,
            float,
            lambda a, b: float(a) + _not_negative(b) * self.standard_normal(),
            loc,
            scale,
        )

    def lognormal(self: Any, mean: Any = 0.0, sigma: Any = 1.0, size: Any = None) -> Any:
        return _drawn(
            size, float, lambda a, b: pure(float, "exp({0})", self.normal(a, b)), mean, sigma
        )

    def exponential(self: Any, scale: Any = 1.0, size: Any = None) -> Any:
        return _drawn(size, float, lambda a: _not_negative(a) * self.standard_exponential(), scale)

    def poisson(self: Any, lam: Any = 1.0, size: Any = None) -> Any:
        def one(rate: Any) -> Any:
            need(rate < 1e18, _BAD)
            return _draw(self, int, "random_poisson", _not_negative(rate))

        return _drawn(size, np.int64, one, lam)

    def laplace(self: Any, loc: Any = 0.0, scale: Any = 1.0, size: Any = None) -> Any:
        return _drawn(
            size,
            float,
            lambda a, b: _draw(self, float, "random_laplace", float(a), _not_negative(b)),
            loc,
            scale,
        )

    def triangular(self: Any, left: Any, mode: Any, right: Any, size: Any = None) -> Any:
        def one(a: Any, b: Any, d: Any) -> Any:
            need(a <= b <= d and a < d, _BAD)
            return _draw(self, float, "random_triangular", float(a), float(b), float(d))

        return _drawn(size, float, one, left, mode, right)

    def shuffle(self: Any, x: Any) -> None:
        need(is_array(x) or type(x) is list, "it cannot be shuffled")
        template = (
            "pc_twister_masked(t, {0}, {1})" if is_legacy(self) else "pc_pcg_masked(t, {0}, {1})"
        )
        _shuffle(self, x, 1, lambda i: c(int, template, changed(self), i))

    def permutation(self: Any, x: Any) -> Any:
        self.shuffle(order := np.arange(x) if isinstance(x, WHOLES) else as_array(x).copy())
        return order

    def choice(self: Any, a: Any, size: Any = None, replace: Any = True, p: Any = None) -> Any:
        if is_number(a):
            return _picks(self, whole(a), size, replace, p)
        if is_sequence(a) and _family(a) != "numbers":
            assume(size is None, "choosing several strings or objects; choose their indices")
            item = a[_picks(self, len(a), None, replace, p)]
            return as_text(item, np.str_) if _family(a) == "strings" else item
        return _chosen(self, as_array(a), size, replace, p)


def _chosen(generator: Any, array: Any, size: Any, replace: Any, p: Any) -> Any:
    need(array.ndim == 1 or not is_legacy(generator), "it must have one axis")
    return array[_picks(generator, len(array), size, replace, p)].copy()


def _narrow_or_wide(generator: Any, size: Any, dtype: Any, name: Any, wide: Any) -> Any:
    if np.dtype(dtype) == np.float64:
        return _drawn(size, float, wide)
    need(np.dtype(dtype) == np.float32, "a bad dtype")
    return _drawn(size, np.float32, lambda: float(_draw(generator, np.float32, name)))


@methods_of(np.random.Generator)
class Generator(Common):
    def random(self: Any, size: Any = None, dtype: Any = np.float64) -> Any:
        return _narrow_or_wide(
            self, size, dtype, "random_standard_uniform_f", lambda: bits(self, float, "double")
        )

    def standard_normal(self: Any, size: Any = None, dtype: Any = np.float64) -> Any:
        name = "random_standard_normal"
        return _narrow_or_wide(self, size, dtype, name + "_f", lambda: _draw(self, float, name))

    def standard_exponential(self: Any, size: Any = None) -> Any:
        return _drawn(size, float, lambda: _draw(self, float, "random_standard_exponential"))

    def integers(
        self: Any,
        low: Any,
        high: Any = None,
        size: Any = None,
        dtype: Any = np.int64,
        endpoint: Any = False,
    ) -> Any:
        return _integers(self, low, high, size, dtype, endpoint)

    def binomial(self: Any, n: Any, p: Any, size: Any = None) -> Any:
        def one(trials: Any, chance: Any) -> Any:
            need(trials >= 0 and 0 <= chance <= 1, _BAD)
            return _draw(self, int, "pc_binomial", whole(trials), float(chance))

        return _drawn(size, np.int64, one, n, p)

    def geometric(self: Any, p: Any, size: Any = None) -> Any:
        def one(chance: Any) -> Any:
            need(chance <= 1, _BAD)
            return _draw(self, int, "random_geometric", _positive(chance))

        return _drawn(size, np.int64, one, p)

    def gamma(self: Any, shape: Any, scale: Any = 1.0, size: Any = None) -> Any:
        return _drawn(
            size,
            float,
            lambda a, b: _draw(self, float, "random_gamma", _not_negative(a), _not_negative(b)),
            shape,
            scale,
        )

    def beta(self: Any, a: Any, b: Any, size: Any = None) -> Any:
        return _drawn(
            size,
            float,
            lambda x, y: _draw(self, float, "random_beta", _positive(x), _positive(y)),
            a,
            b,
        )

    def standard_t(self: Any, df: Any, size: Any = None) -> Any:
        return _drawn(
            size, float, lambda x: _draw(self, float, "random_standard_t", _positive(x)), df
        )


@methods_of(np.random.RandomState)
class RandomState(Common):
    def random_sample(self: Any, size: Any = None) -> Any:
        return _drawn(size, float, lambda: bits(self, float, "double"))

    random = random_sample

    def rand(self: Any, *shape: Any) -> Any:
        return self.random_sample(shape or None)

    def standard_normal(self: Any, size: Any = None) -> Any:
        return _drawn(size, float, lambda: bits(self, float, "normal"))

    def randn(self: Any, *shape: Any) -> Any:
        return self.standard_normal(shape or None)

    def standard_exponential(self: Any, size: Any = None) -> Any:
        return _drawn(size, float, lambda: -math.log(1.0 - bits(self, float, "double")))

    def randint(self: Any, low: Any, high: Any = None, size: Any = None, dtype: Any = int) -> Any:
        return _integers(self, low, high, size, dtype, False)


for _method in (
    Common.uniform,
    Common.normal,
    Common.poisson,
    Common.choice,
    Common.permutation,
    Generator.integers,
    RandomState.randint,
):
    reads_lists(8)(_method)


@macro
def _new_generator(cx: Interpreter, low: Single, high: Single) -> Value:
    node = cx.new_node((Kind.RAW, np.random.Generator))
    return Single(
        Ref(node), cx.pure("void *", "pc_new_pcg(t, {0}, {1})", cx.payload(low), cx.payload(high))
    )


@macro
def _entropy(cx: Interpreter) -> Value:
    cx.notes.add("entropy")
    return cx.read(cx.root, "entropy")


@implements(np.random.default_rng)
def default_rng(seed: Any = None) -> Any:
    if type(seed) is np.random.Generator:
        return seed
    if seed is None:
        return _new_generator(bits(_entropy(), int, "64"), bits(_entropy(), int, "64"))
    need(whole(seed) >= 0, "a seed is negative")
    return _new_generator(whole(seed), 0)
