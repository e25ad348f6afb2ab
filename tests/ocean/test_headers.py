"""csrc/env's maths beside NumPy's, and the statistics of its random numbers."""

import ctypes
import subprocess

import numpy as np
import pytest
from ocean import fixtures

from puffer.ocean import catalog
from puffer.ocean.compile import ENV_FLAGS, compiler


@pytest.fixture(scope="module")
def probe():
    built = fixtures.scratch() / "probe.so"
    flags = [*ENV_FLAGS, "-fvisibility=default", f"-I{catalog.CSRC / 'env'}", "-shared"]
    source = fixtures.FOLDER / "probe.c"
    subprocess.run([*compiler(), *flags, source, "-o", built], check=True)
    return ctypes.CDLL(str(built))


def fill(function, dtype, count, *arguments):
    out = np.empty(count, dtype)
    function(*arguments, out.ctypes, count)
    return out


def apply(probe, name, values):
    return fill(probe[f"map_{name}"], np.float32, len(values), values.ctypes)


def bits(probe, seed, count, counter=0):
    return fill(probe.draw_bits, np.uint32, count, ctypes.c_uint64(seed), ctypes.c_uint32(counter))


def looks_uniform(counts):
    """A chi-squared test, at five standard deviations."""
    freedom = counts.size - 1
    statistic = ((counts - counts.mean()) ** 2).sum() / counts.mean()
    return abs(statistic - freedom) < 5 * np.sqrt(2 * freedom)


ANGLES = np.concatenate(
    [np.linspace(-7, 7, 200_001), np.linspace(-1e4, 1e4, 200_001), np.arange(-99, 99) * np.pi / 4]
).astype(np.float32)


@pytest.mark.parametrize("name", ["sin", "cos"])
def test_sine_and_cosine_are_within_their_stated_error(probe, name):
    ours = apply(probe, name, ANGLES)
    np.testing.assert_allclose(ours, getattr(np, name)(ANGLES.astype(float)), rtol=0, atol=2e-7)
    assert np.abs(ours).max() == 1


@pytest.mark.parametrize("name", ["sin", "cos"])
def test_the_small_angle_forms_agree_up_to_an_eighth_of_a_turn(probe, name):
    small = ANGLES[np.abs(ANGLES) < 0.785]
    np.testing.assert_array_equal(apply(probe, f"small_{name}", small), apply(probe, name, small))


def test_a_wrapped_angle_is_the_same_angle_near_zero(probe):
    wrapped = apply(probe, "wrap_angle", ANGLES).astype(float)
    assert np.abs(np.exp(1j * wrapped) - np.exp(1j * ANGLES.astype(float))).max() < 1e-6
    assert (np.abs(wrapped) <= np.pi + 2e-7 * np.abs(ANGLES)).all()


def test_round_sqrt_and_abs_are_exact(probe):
    values = np.concatenate([ANGLES, np.arange(-50, 50) + 0.5, [2**22 - 1.5]]).astype(np.float32)
    np.testing.assert_array_equal(apply(probe, "round", values), np.round(values))
    np.testing.assert_array_equal(apply(probe, "abs", values), np.abs(values))
    np.testing.assert_array_equal(apply(probe, "sqrt", np.abs(values)), np.sqrt(np.abs(values)))


@pytest.mark.parametrize("shift", [0, 13, 26])
def test_neighbouring_draws_are_independent(probe, shift):
    draws = bits(probe, 0, 2**19) >> shift & 63
    assert looks_uniform(np.bincount(draws[::2] * 64 + draws[1::2], minlength=4096))


def test_streams_of_consecutive_seeds_are_independent_and_do_not_overlap(probe):
    streams = np.array([bits(probe, seed, 256) for seed in range(2048)])
    top = streams >> 26
    assert looks_uniform(np.bincount((top[::2] * 64 + top[1::2]).ravel(), minlength=4096))
    pairs = streams[:, :-1].astype(np.uint64) << np.uint64(32) | streams[:, 1:]
    assert np.unique(pairs).size == pairs.size


def test_a_stream_does_not_repeat_when_its_counter_wraps(probe):
    after_wrap = bits(probe, 0, 101, counter=2**32 - 1)[1:]
    assert not np.intersect1d(after_wrap, bits(probe, 0, 100)).size


def test_uniform_fills_its_range_evenly(probe):
    draws = fill(probe.draw_uniform, np.float32, 10**5, ctypes.c_float(-0.6), ctypes.c_float(2))
    counts, _ = np.histogram(draws, 100, (np.float32(-0.6), 2))
    assert counts.sum() == draws.size
    assert looks_uniform(counts)


@pytest.mark.parametrize("limit", [1, 3, 100, 2**31 - 1])
def test_below_gives_each_value_under_its_limit_evenly(probe, limit):
    draws = fill(probe.draw_below, np.int32, 10**5, limit)
    assert draws.min() >= 0 and draws.max() < limit
    assert limit == 1 or looks_uniform(np.histogram(draws, min(limit, 100), (0, limit))[0])
