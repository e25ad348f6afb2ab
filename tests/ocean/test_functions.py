"""The contract's elementary functions beside NumPy's, and its draws beside SciPy's."""

import ctypes
import itertools
import subprocess

import numpy as np
import pytest
from ocean import fixtures
from scipy import stats

from puffer.core._actions import best_isa
from puffer.ocean import catalog
from puffer.ocean.compile import ENV_FLAGS, ISA_FLAGS, build_env, compiler, vectorised_isas

pytestmark = [pytest.mark.no_sanitizer, pytest.mark.filterwarnings("ignore::RuntimeWarning")]
TINY, HUGE = np.finfo(np.float32).tiny, np.finfo(np.float32).max
SPECIAL = np.float32([0, -0.0, 1, -1, 2, -2, 3, -3, 0.5, -0.5, np.inf, -np.inf, np.nan])
# Floats of every size and both signs, and many between -100 and 100.
EVERY = np.concatenate(
    [
        np.arange(0, 2**32, 8191, dtype=np.uint64).astype(np.uint32).view(np.float32),
        np.linspace(-100, 100, 400_001, dtype=np.float32),
        np.linspace(-2, 2, 400_001, dtype=np.float32),
        SPECIAL,
    ]
)


@pytest.fixture(scope="module")
def probes():
    """An unoptimised build, and the one for this CPU."""
    libraries, widest = [], list(ISA_FLAGS.values())[best_isa()]
    for index, own in enumerate([["-O0"], widest]):
        built = fixtures.scratch() / f"functions{index}.so"
        flags = [*ENV_FLAGS, *own, "-fvisibility=default", f"-I{catalog.CSRC / 'env'}", "-shared"]
        subprocess.run([*compiler(), *flags, fixtures.FOLDER / "probe.c", "-o", built], check=True)
        libraries.append(ctypes.CDLL(str(built)))
    return libraries


def results(probes, name, count, *arguments):
    """What a function gives, which must be the same bits from each build."""
    outs = [np.empty(count, np.float32) for _ in probes]
    for probe, out in zip(probes, outs, strict=True):
        probe[name](*arguments, out.ctypes, count)
    known = ~np.isnan(outs[0]) if name == "map_floor" else ...  # it passes a NaN through
    assert outs[0][known].tobytes() == outs[-1][known].tobytes()
    return outs[0]


def apply(probes, name, *arrays):
    arrays = [np.ascontiguousarray(array, np.float32) for array in arrays]
    return results(probes, f"map_{name}", len(arrays[0]), *(array.ctypes for array in arrays))


def draw(probes, name, *settings, count=200_000):
    first, second = map(ctypes.c_float, (*settings, 0)[:2])
    return results(probes[-1:] if count > 200_000 else probes, f"draw_{name}", count, first, second)


def test_floor_is_exact_and_keeps_the_sign_of_zero(probes):
    ours, theirs = apply(probes, "floor", EVERY), np.floor(EVERY)
    np.testing.assert_array_equal(ours, theirs)
    assert np.array_equal(np.signbit(ours[ours == 0]), np.signbit(theirs[ours == 0]))


@pytest.mark.parametrize(("name", "error"), [("exp", 2e-7), ("log", 2e-7), ("tanh", 3e-7)])
def test_a_function_is_within_its_stated_error_for_every_kind_of_float(probes, name, error):
    exact = getattr(np, name)(EVERY.astype(float))
    exact[exact > HUGE] = np.inf
    np.testing.assert_allclose(apply(probes, name, EVERY), exact, rtol=error, atol=1.001 * TINY)


def test_pow_is_within_its_stated_error(probes):
    rng = np.random.default_rng(0)
    x = np.exp(rng.uniform(-8, 8, 500_000)).astype(np.float32)
    y = rng.uniform(-10, 10, len(x)).astype(np.float32)
    error = np.abs(apply(probes, "pow", x, y) / x.astype(float) ** y - 1)
    assert (error < 2e-7 * (1 + np.abs(y * np.log(x)))).all()


def test_atan2_is_within_its_stated_error(probes):
    rng = np.random.default_rng(0)
    y, x = np.hstack([rng.normal(size=(2, 500_000)), rng.choice(EVERY, (2, 200_000))])
    y, x = np.float32(y), np.float32(x)
    exact = np.arctan2(y.astype(float), x.astype(float))
    np.testing.assert_allclose(apply(probes, "atan2", y, x), exact, rtol=0, atol=4e-7)


@pytest.mark.parametrize(("name", "exact"), [("pow", np.power), ("atan2", np.arctan2)])
def test_zeros_infinities_and_negative_numbers_are_as_in_c(probes, name, exact):
    first, second = np.array(list(itertools.product(SPECIAL, SPECIAL)), float).T
    ours, theirs = apply(probes, name, first, second), exact(first, second)
    np.testing.assert_allclose(ours, theirs, rtol=1e-6)
    numbers = ~np.isnan(theirs)
    assert np.array_equal(np.signbit(ours[numbers]), np.signbit(theirs[numbers]))


def test_normal_and_exponential_draws_have_their_distributions(probes):
    assert stats.kstest(draw(probes, "normal", 3, 2), stats.norm(3, 2).cdf).pvalue > 0.01
    assert stats.kstest(draw(probes, "exponential", 4), stats.expon(0, 4).cdf).pvalue > 0.01
    assert 4.5 < np.abs(draw(probes, "normal", 0, 1, count=4_000_000)).max() < 6.67


@pytest.mark.parametrize("mean", [0.01, 0.7, 4, 9.99, 10, 37.5, 1000, 1e6])
def test_poisson_draws_have_their_distribution(probes, mean):
    counts = np.concatenate([[0], np.bincount(draw(probes, "poisson", mean).astype(int))])
    below = stats.poisson(mean).cdf(np.arange(len(counts)) - 1)
    assert np.abs(counts.cumsum() / counts.sum() - below).max() < 1.63 / counts.sum() ** 0.5
    many = draw(probes, "poisson", mean, count=4_000_000).astype(float)
    assert abs(many.mean() - mean) < 4 * (mean / len(many)) ** 0.5
    assert many.var() == pytest.approx(mean, rel=4 * ((2 + 1 / mean) / len(many)) ** 0.5)


@pytest.mark.parametrize(
    ("name", "means", "source", "error"),
    [
        ("small_poisson", np.geomspace(1e-3, 9.999, 60), stats.uniform, 1e-6),
        ("large_poisson", np.geomspace(10, 1e6, 60), stats.norm, 1e-4),
    ],
)
def test_poissons_distribution_function_is_within_its_stated_error(
    probes, name, means, source, error
):
    """It bisects for the uniform or normal number at which each count gives way to the next."""
    means = np.float32(means).repeat(41).astype(float)
    counts = np.floor(means + np.tile(np.linspace(-5, 7, 41), 60) * (means**0.5 + 1)).clip(0)
    low, high = np.zeros_like(means), np.ones_like(means)
    for _ in range(30):
        middle = (low + high) / 2
        is_below = apply(probes, name, means, source.ppf(middle).clip(-6.66, 6.66)) <= counts
        low, high = np.where(is_below, middle, low), np.where(is_below, high, middle)
    assert np.abs(low - stats.poisson.cdf(counts, means)).max() < error


@pytest.mark.parametrize(("mean", "most"), [(0, 0), (-3, 0), (np.nan, 0), (np.inf, 1.01e6)])
def test_a_poisson_mean_out_of_range_is_brought_into_it(probes, mean, most):
    counts = draw(probes, "poisson", mean, count=1000)
    assert 0.98 * most <= counts.min() <= counts.max() <= most


@pytest.mark.parametrize("name", ["gauges", "shop"])
def test_an_env_that_uses_them_all_or_reads_data_vectorises(name, tmp_path):
    isa = list(ISA_FLAGS)[-2:][0]  # AVX2 lacks more than AVX-512 does
    build_env(fixtures.header(name), tmp_path / "env.so", catalog.CSRC, isas=[isa])
    assert vectorised_isas(tmp_path / "env.so") == [isa]
