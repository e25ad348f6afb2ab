"""Hypothesis strategies for Gymnasium spaces, and a strict comparison of their values."""

import numpy as np
from gymnasium import spaces
from hypothesis import strategies as st

SHAPES = st.lists(st.integers(1, 3), max_size=3).map(tuple)
INTEGERS = (np.uint8, np.int8, np.int16, np.uint16, np.int32, np.int64, np.uint64)


def nested_spaces(floats=(np.float16, np.float32, np.float64)):
    def box(dtype, shape):
        return spaces.Box(3, 100, shape, dtype)

    def multidiscrete(shape, start):
        counts = np.arange(2, 2 + np.prod(shape)).reshape(shape)
        return spaces.MultiDiscrete(counts, start=start * counts)

    starts = st.integers(-3, 3)
    leaves = st.one_of(
        st.builds(box, st.sampled_from(floats + INTEGERS), SHAPES),
        st.builds(spaces.Box, st.just(0), st.just(1), SHAPES, st.just(bool)),
        st.builds(spaces.Discrete, st.integers(1, 5), start=starts),
        st.builds(multidiscrete, SHAPES.filter(len), starts),
        st.builds(spaces.MultiBinary, SHAPES.filter(len)),
        st.builds(
            spaces.Text, st.integers(2, 5), min_length=st.integers(0, 2), charset=st.just("zaé字")
        ),
    )

    def containers(parts):
        lists = st.lists(parts, min_size=1, max_size=3)
        dicts = lists.map(lambda items: spaces.Dict(list(zip("zam", items, strict=False))))
        return lists.map(spaces.Tuple) | lists.map(spaces.OneOf) | dicts

    return st.recursive(leaves, containers, max_leaves=8)


def samples(space, count):
    space.seed(0)
    return [space.sample() for _ in range(count)]


def assert_same(got, want):
    if isinstance(want, dict):
        assert got.keys() == want.keys()
        for key in want:
            assert_same(got[key], want[key])
    elif isinstance(want, tuple):
        assert isinstance(got, tuple)
        for pair in zip(got, want, strict=True):
            assert_same(*pair)
    else:
        np.testing.assert_array_equal(got, want, strict=True)
