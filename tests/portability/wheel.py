"""An installed wheel. cibuildwheel and `tests/portability/run old-cpu` run this."""

import os

import numpy as np
import pytest

import puffer
from puffer.checks.conformance import CHECKS, Subject
from puffer.core._actions import best_isa
from puffer.ocean import catalog
from puffer.util.machine import ISAS


@pytest.fixture(autouse=True)
def no_compiler(monkeypatch):
    monkeypatch.setenv("CC", "none")


def test_this_is_a_wheel():
    assert catalog.ROOT.name == "bundled"


@pytest.mark.skipif("OLD_CPU" not in os.environ, reason="needs a CPU without AVX2")
def test_an_old_cpu_gets_the_baseline_and_refuses_more(monkeypatch):
    assert ISAS[best_isa()] == "baseline"
    monkeypatch.setenv("PUFFER_ISA", "avx2")
    with pytest.raises(ValueError, match="the widest that this CPU has is baseline"):
        puffer.make("cartpole", 1)


@pytest.mark.parametrize("name", catalog.names())
def test_an_env_steps_and_draws(name):
    CHECKS["threads"](Subject(catalog.header(name), catalog.library(name)))
    with puffer.make(name, 1) as envs:
        envs.reset()
        assert np.ptp(envs.render()) > 0


def test_a_wrapped_env_steps():
    with puffer.make("CartPole-v1", 4, backend="serial") as envs:
        envs.reset(seed=0)
        assert envs.step([0, 1, 0, 1])[1].tolist() == [1, 1, 1, 1]


def test_the_native_learner_solves_cartpole():
    run = puffer.train("cartpole", seed=1, out=False)
    assert puffer.evaluate(run.policy, "cartpole", episodes=20).mean_return >= 475
