"""Runs snippets of Python both ways, on many inputs, and compares the results to the bit.

A snippet is some statements and then an expression. It gets its inputs by naming them: `INPUTS`
has the values that each name takes.
"""

import ast
import copy
import importlib.util
import itertools
import random
import textwrap
import warnings
from collections import OrderedDict, defaultdict, deque

import numpy as np
import pandas as pd

from puffer.compiler.back.build import library_of
from puffer.compiler.model.program import FIRST_SITE
from puffer.compiler.runtime._machine import Machine
from puffer.compiler.runtime.comparison import difference
from puffer.compiler.translate import Translator

RNG = np.random.default_rng(0)
NAN, INF = float("nan"), float("inf")
VARIANTS = 24


def floats(*shape, dtype=float):
    return (RNG.standard_normal(shape) * 10.0 ** RNG.integers(-2, 3, shape)).astype(dtype)


def with_holes(members):
    made = set(members)
    for member in members[::3]:
        made.discard(member)
    return made


POOLS = {
    "i j": [0, 1, -1, 2, 3, -7, 12, 63, 64, 2**31, -(2**40), 2**62, 2**63 - 1, -(2**63)],
    "n k": [0, 1, 2, 3, 4, 5],
    "p q": [-6, -3, -2, -1, 0, 1, 2, 3, 7],
    "x y z": [0.0, -0.0, 1.0, -1.5, 0.1, 2.5, 0.5, 3.0, -123.456, 1e-310, 1e300, NAN, INF, -INF],
    "r t": [*RNG.uniform(-3, 3, 12).tolist(), 0.5, 2.0],
    "u": [*RNG.uniform(0, 1, 8).tolist()],
    "b c": [True, False],
    "f g": [np.float32(one) for one in (0, -0.0, 0.1, -2.5, 3, 7.3, 1e30, NAN, INF)],
    "d": [np.float64(one) for one in (0, -0.0, 0.1, -2.5, 3, 7.3, NAN, INF)],
    "h": [np.int64(one) for one in (0, 1, -1, 2, -5, 2**62)],
    "byte": [np.uint8(one) for one in (0, 1, 7, 200, 255)],
    "tiny": [np.int8(one) for one in (0, 1, -7, 127, -128)],
    "huge": [np.uint64(one) for one in (0, 5, 2**63, 2**64 - 1)],
    "flag": [np.True_, np.False_],
    "mixed other": [0, 3, -2.5, True, np.float32(1.5), np.int64(-4), np.float64(0.1)],
    "maybe": [None, 4, 2.5],
    "word name": ["up", "down", "", "left turn"],
    "text": [f"item {one}" for one in range(40)],
    "items more": [[], [3], [1, 2, 3], [5, -1, 5, 0, 2], list(range(20, 0, -1)), [2, 2, 2]],
    "reals": [[], [0.1], [0.1, 0.2, 0.3], [1e100, 1.0, -1e100], floats(30).tolist(), [1, 2.5, 3]],
    "pair spot": [(0, 0), (1, 2), (2, 1), (-1, 1), (1, 0)],
    "pairs": [[], [(1, 2)], [(2, 1), (1, 2), (1, 1), (0, 0), (2, 0)]],
    "rows": [[[1, 2, 3], [4, 5, 6]], [[0, 0, 1], [1, 0, 0]]],
    "long": [tuple(range(40)), tuple(range(50, 0, -1))],
    "table": [{}, {1: 2}, {0: 5, 1: 6, 2: 7}, {3 * one: one for one in range(30, 0, -1)}],
    "record": [{"a": 1, "b": 2.5}, {"a": -3, "b": 0.5}],
    "counts": [defaultdict(int), defaultdict(int, {1: 2, 3: 4})],
    "ordered": [OrderedDict(), OrderedDict([(2, 1), (1, 5), (3, 0)])],
    "members others": [
        set(),
        {1},
        {8, 16, 0, 3},
        set(range(0, 200, 7)),
        with_holes(range(0, 99, 4)),
    ],
    "cells": [set(), {(0, 0), (1, 2), (2, 1), (5, 5), (-1, 1), (3, 0)}],
    "ring": [deque(), deque([1, 2, 3], 3), deque([4], 2), deque(range(9)), deque(maxlen=0)],
    "v w": [floats(5) for _ in range(4)] + [np.array([0.0, -0.0, NAN, INF, -1]), np.zeros(5)],
    "a e": [floats(5) for _ in range(5)],
    "narrow": [floats(5, dtype=np.float32) for _ in range(4)],
    "series": [floats(size) for size in (1, 2, 7, 8, 9, 130, 1000)],
    "series32": [floats(size, dtype=np.float32) for size in (1, 3, 8, 50, 300)],
    "ragged": [floats(size) for size in (0, 1, 4)],
    "ints": [RNG.integers(-5, 5, 5) for _ in range(4)],
    "picks": [RNG.integers(-3, 3, size) for size in (0, 1, 3, 6)],
    "ties": [RNG.integers(0, 4, size) for size in (3, 40, 300)],
    "pixels": [RNG.integers(0, 256, (3, 4), np.uint8) for _ in range(3)],
    "mask": [RNG.random(5) < chance for chance in (0, 0.5, 0.6, 1)],
    "m m2": [floats(3, 4) for _ in range(3)],
    "big": [floats(20, 30), floats(9, 11), floats(40, 1)],
    "big32": [floats(20, 30, dtype=np.float32) for _ in range(2)],
    "grid": [RNG.integers(0, 3, (4, 4)) for _ in range(4)],
    "cube": [floats(2, 3, 4) for _ in range(2)],
    "letters": [np.array(["SFH", "FFG"], "c"), np.array(["HHS", "GFF"], "c")],
    "labels": [np.array(["a", "bb", "c"]), np.array(["dd", "a", "a"])],
    "rng": [np.random.default_rng(seed) for seed in range(12)],
    "legacy": [np.random.RandomState(seed) for seed in range(12)],
    "plain": [random.Random(seed) for seed in range(12)],
}
FRAME = pd.DataFrame({"open": floats(12), "close": floats(12), "volume": RNG.integers(0, 99, 12)})
POOLS |= {
    "frame": [FRAME, FRAME.iloc[2:]],
    "prices": [FRAME[["open", "close"]] * 2, pd.DataFrame(floats(9, 2), columns=["open", "close"])],
    "dated": [FRAME.assign(day=[f"day {one}" for one in range(12)], flag=FRAME["open"] > 0)],
    "column": [FRAME["close"], FRAME["open"].iloc[3:]],
    "features": [["close", "volume"]],
}
INPUTS = {name: pool for names, pool in POOLS.items() for name in names.split()}

HEADER = """
import bisect, collections, copy, dataclasses, enum, functools, heapq, itertools, logging, math
import operator, random, time, typing
import numpy as np

def run(root, name):
    state = getattr(root, name)
    state.result = state.function(state)
"""


class State:
    pass


def as_function(name, snippet):
    tree = ast.parse(textwrap.dedent(snippet))
    named = [node.id for node in ast.walk(tree) if isinstance(node, ast.Name)]
    inputs = sorted(set(named) & INPUTS.keys())
    *statements, last = map(ast.unparse, tree.body)
    lines = [*(f"{one} = state.{one}" for one in inputs), *statements, f"return ({last})"]
    return inputs, f"def {name}(state):\n" + textwrap.indent("\n".join(lines), "    ") + "\n"


def choices(inputs):
    """Each value of each input comes up, with the others' at random."""
    sizes = [len(INPUTS[name]) for name in inputs]
    if np.prod(sizes) <= VARIANTS * 8:
        return list(itertools.product(*map(range, sizes)))
    rng = random.Random(0)
    columns = [rng.sample(list(range(size)) * VARIANTS * 4, VARIANTS * 4) for size in sizes]
    return list(zip(*columns, strict=True))


def root_for(case, function, inputs, choice):
    root, state = State(), State()
    state.function = function
    for name, index in zip(inputs, choice, strict=True):
        setattr(state, name, copy.deepcopy(INPUTS[name][index]))
    setattr(root, case, state)
    return root


def plain(value, seen):
    """With objects as their fields, generators as their next draws, and a note of each alias."""
    if isinstance(value, np.random.Generator | np.random.RandomState):
        return value.standard_normal(), value.bytes(4)
    if isinstance(value, pd.DataFrame | pd.Series):
        return value.to_json()
    if isinstance(value, random.Random):
        return value.getstate()
    if isinstance(value, list | dict | set | deque | np.ndarray) or hasattr(
        value, "__dataclass_fields__"
    ):
        if id(value) in seen:
            return f"alias {list(seen).index(id(value))}"
        seen[id(value)] = value
    if isinstance(value, list | tuple | set | frozenset | deque):
        return type(value), getattr(value, "maxlen", None), [plain(item, seen) for item in value]
    if isinstance(value, dict):
        return type(value), [plain(pair, seen) for pair in value.items()]
    if hasattr(value, "__dict__") and not callable(value) and not hasattr(value, "_value_"):
        return {
            None: type(value),
            **{key: plain(one, seen) for key, one in sorted(vars(value).items())},
        }
    return value


def disagreements(snippets, folder, definitions="", may_trap=()):
    """A line for each snippet that differs, or that is left to Python although that raises nothing.

    `may_trap` has words, one of which must be in the reason for such a trap.
    """
    names = [f"case_{i}" for i in range(len(snippets))]
    parsed = [as_function(*pair) for pair in zip(names, snippets, strict=True)]
    path = folder / "cases.py"
    path.write_text(
        "\n".join([HEADER, textwrap.dedent(definitions), *(text for _, text in parsed)])
    )
    spec = importlib.util.spec_from_file_location("cases", path)
    spec.loader.exec_module(module := importlib.util.module_from_spec(spec))
    trials = [
        (name, snippet, (name, getattr(module, name), inputs, choice))
        for name, snippet, (inputs, _) in zip(names, snippets, parsed, strict=True)
        for choice in choices(inputs)
    ]
    roots = [root_for(*recipe) for *_, recipe in trials]
    translator = Translator({name: (module.run, name) for name in names})
    translator.observe(roots)
    program = translator.translate()
    machine = Machine(program, library_of(program.source), 1)
    machine.start_afresh(())
    faults, ran = {}, set()
    for (name, snippet, recipe), root in zip(trials, roots, strict=True):
        if snippet in faults:
            continue
        reference, given = root_for(*recipe), dict(vars(getattr(root_for(*recipe), name)))
        del given["function"]
        raised, warned = in_python(module.run, reference, name)
        machine.load(0, root)
        trap = machine.run(name, 0)
        machine.unload(0)
        if trap:
            reason = (
                program.sites[trap - FIRST_SITE].reason if trap >= FIRST_SITE else f"trap {trap}"
            )
            is_fair = raised or warned or any(words in reason for words in may_trap)
            fault = None if is_fair else f"left to Python: {reason}"
            reference = root_for(*recipe)  # a trap changes nothing
        else:
            fault = raised and f"compiled, although Python raises {raised!r}"
            ran.add(snippet)
        if fault := fault or difference(plain(root, {}), plain(reference, {})):
            faults[snippet] = f"{snippet}\n    with {given}: {fault}"
    never = [f"{one}\n    never ran compiled" for one in snippets if one not in ran | faults.keys()]
    return [*faults.values(), *never]


def in_python(function, *args):
    with warnings.catch_warnings(record=True, action="always") as caught:
        try:
            function(*args)
        except Exception as error:
            return error, caught
    return None, caught
