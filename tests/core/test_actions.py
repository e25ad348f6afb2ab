import numpy as np
import pytest
from gymnasium.spaces import Box

from puffer.core._actions import ActionWriter, best_isa
from puffer.core.batch import Batch, Spec, flat_action_space
from puffer.util.machine import ISAS

ROWS = 70


@pytest.fixture(params=ISAS[: best_isa() + 1], autouse=True)
def isa(request, monkeypatch):
    monkeypatch.setenv("PUFFER_ISA", request.param)


def writer(choices=(2,), continuous=0):
    space = flat_action_space(choices, -np.ones(continuous), np.ones(continuous))
    batch = Batch(Spec(Box(0, 1, (1,)), space, choices), ROWS)
    batch.masks[:] = True
    return batch, ActionWriter(batch)


@pytest.mark.parametrize("dtype", [*"?bBhHiIlLqQefdg", ">i8"])
def test_any_dtype_that_fits_is_accepted(dtype):
    batch, actions = writer()
    expected = np.arange(ROWS) % 2
    actions.write(expected.astype(dtype))
    assert np.array_equal(batch.actions, expected)


def test_lists_strides_columns_and_the_live_buffer_are_accepted():
    batch, actions = writer((3,))
    expected = np.arange(ROWS) % 3
    for given in (expected.tolist(), np.repeat(expected, 2)[::2], expected[:, None]):
        batch.actions[:] = 0
        actions.write(given)
        assert np.array_equal(batch.actions, expected)
    actions.write(batch.actions[::-1])
    assert np.array_equal(batch.actions, expected[::-1])


@pytest.mark.parametrize(
    ("value", "dtype"),
    [
        (2, "i8"),
        (-1, "i8"),
        (2**32, "i8"),
        (-(2**63), "i8"),
        (2**64 - 1, "u8"),
        (99, "i4"),
        (-(2**31), "i4"),
        (0.7, "f4"),
        (np.nan, "f8"),
        (np.inf, "f4"),
    ],
)
@pytest.mark.parametrize("row", [0, 69])
def test_a_bad_index_is_refused_with_its_env(value, dtype, row):
    _, actions = writer()
    given = np.zeros(ROWS, dtype)
    given[row] = value
    with pytest.raises(ValueError, match=f"env {row} is .* an integer from 0 to 1"):
        actions.write(given)


@pytest.mark.parametrize(("value", "dtype"), [(np.nan, "f4"), (-np.inf, "f4"), (1e39, "f8")])
def test_a_continuous_action_must_be_a_finite_float32(value, dtype):
    _, actions = writer((), 2)
    given = np.zeros((ROWS, 2), dtype)
    given[5, 1] = value
    with pytest.raises(ValueError, match=r"action\[1\] for env 5 .* finite float32"):
        actions.write(given)


def test_a_mixed_row_keeps_indices_whole_and_continuous_values_unclipped():
    batch, actions = writer((2, 5), 1)
    given = np.tile([1, 4, 7.5], (ROWS, 1))
    actions.write(given)
    assert np.array_equal(batch.actions, given)
    given[3, 0] = 4
    with pytest.raises(ValueError, match=r"action\[0\] for env 3"):
        actions.write(given)


def test_masked_and_held_rows_go_unchecked():
    batch, actions = writer()
    batch.masks[1] = False
    given = np.ones(ROWS)
    given[[1, 2]] = np.nan
    actions.write(given, np.arange(ROWS) == 2)
    assert batch.actions[:4].tolist() == [1, 0, 0, 1]


@pytest.mark.parametrize("given", [np.zeros(ROWS - 1), 0, np.zeros((ROWS, 2)), [[0], [0, 1]]])
def test_a_wrong_shape_is_refused(given):
    with pytest.raises(ValueError, match=r"shape \(70,\)"):
        writer()[1].write(given)


@pytest.mark.parametrize("given", [["0"] * ROWS, None, np.zeros(ROWS, complex)])
def test_what_is_not_a_number_is_refused(given):
    with pytest.raises(TypeError, match="integers or floats"):
        writer()[1].write(given)
