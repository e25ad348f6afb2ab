import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

from puffer.vector.workers import _plain, wire

DTYPES = st.sampled_from([np.dtype(code) for code in "?bBhHiIlLefd"])
LEAVES = st.one_of(
    st.none(),
    st.booleans(),
    st.integers(-(2**63), 2**63 - 1),
    st.floats(),
    st.text(),
    DTYPES.flatmap(arrays.from_dtype),
    arrays.arrays(DTYPES, arrays.array_shapes(min_dims=0, min_side=0)).map(np.copy),
)
VALUES = st.recursive(
    LEAVES, lambda inner: st.lists(inner) | st.tuples(inner) | st.dictionaries(st.text(), inner)
)


def exact(value):
    if isinstance(value, dict):
        return dict, [exact(item) for item in value.items()]
    if isinstance(value, list | tuple):
        return type(value), [exact(item) for item in value]
    if isinstance(value, np.ndarray | np.generic):
        return type(value), value.dtype, value.shape, value.tobytes()
    return pickle.dumps(value)


@given(VALUES)
def test_plain_values_come_back_exactly(value):
    assert exact(_plain.decode(_plain.encode(value))) == exact(value)


@pytest.mark.parametrize(
    "value", [2**63, "\ud800", b"x", np.eye(3)[:, 1], np.ones(2, ">f4"), np.array(["a"]), 1j]
)
def test_other_values_are_left_to_pickle(value):
    assert _plain.encode(value) is None
    infos = [{"env_id": 0, "value": value}]
    received = wire.unpack_reply(wire.DONE, wire.pack_infos(infos))
    assert type(received[0]["value"]) is type(value)
    assert np.array_equal(received[0]["value"], value)
