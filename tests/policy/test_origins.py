"""Observations keep their meaning whatever their offset and their spread."""

from functools import partial

import gymnasium
import numpy as np
import pytest
from gymnasium.spaces import Box, Dict, Discrete
from small_runs import opened, train

import puffer
from puffer.cli import main
from puffer.policy.normalizer import Normalizer, ReturnScale
from puffer.policy.origins import choose_origins
from puffer.policy.policy import model_of

QUICK = {"backend": "serial", "updates": 24, "eval_episodes": 32, "learning_rate": 0.01}


class Sign(gymnasium.Env):
    """Shows `offset`, and then `offset` with or without `gap` added. It pays for saying which."""

    action_space = Discrete(2)

    def __init__(self, dtype, offset, gap=1, nested=False, prize=1.0):
        self.values = np.array([[offset], [offset + gap]], dtype)
        self.nested, self.prize = nested, prize
        box = Box(0, 2 * (offset + gap) if np.dtype(dtype).kind == "f" else offset + 9, (1,), dtype)
        self.observation_space = Dict(mode=Discrete(2), level=box) if nested else box

    def observe(self):
        level = self.values[self.bit or 0]
        return {"mode": 1, "level": level} if self.nested else level

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.bit = None
        return self.observe(), {}

    def step(self, action):
        if self.bit is None:
            self.bit = int(self.np_random.integers(2))
            return self.observe(), 0.0, False, False, {}
        return self.observe(), self.prize * float(action == self.bit), True, False, {}


@pytest.mark.parametrize("learner", ["native", "torch"])
@pytest.mark.parametrize(
    "env",
    [
        partial(Sign, np.float64, 1e12),
        partial(Sign, np.float64, 48.85, 1e-9),  # no start shows this one
        partial(Sign, np.float32, 0, 1e-12),
        partial(Sign, np.int32, 2**31 - 99),
        partial(Sign, np.uint32, 2**32 - 99, nested=True),
        partial(Sign, np.int64, 2**62, nested=True),
        partial(Sign, np.uint64, 2**63 - 1),
    ],
    ids=lambda env: f"{env.args[0].__name__}-{env.args[1]:g}",
)
def test_a_small_difference_is_learned(env, learner):
    assert train(env, learner=learner, **QUICK).eval_return == 1


@pytest.mark.parametrize(
    "settings",
    [{"policy": {"frame_stack": 2}}, {"policy": {"core": "mingru"}}, {"batch_size": 4}],
    ids=["stacked", "recurrent", "asynchronous"],
)
def test_origins_are_saved_and_kept_on_a_resume(tmp_path, settings):
    env = partial(Sign, np.int64, 10**15)
    run = train(env, tmp_path, **QUICK | settings)
    assert puffer.evaluate(run.checkpoint, env, 32, backend="serial").mean_return == 1
    later = partial(Sign, np.int64, 10**15 + 1)
    again = puffer.train(later, resume=tmp_path, total_timesteps=run.steps + 1, eval_episodes=0)
    assert opened(again.checkpoint)[0]["spaces"]["origins"] == [[10**15]]


@pytest.mark.parametrize(("gap", "dtype"), [(1, "double"), (1e7, "float")])
def test_an_export_says_when_origins_change_its_input(tmp_path, capsys, gap, dtype):
    train(partial(Sign, np.float64, 1e9, gap), tmp_path, backend="serial", updates=1)
    main(["export", str(tmp_path), "--format", "c"])
    assert f"typedef {dtype} policy_observation" in (tmp_path / "policy.h").read_text()
    assert ("takes float64" in capsys.readouterr().err) == (dtype == "double")


def test_tiny_rewards_are_learned_from():
    assert train(partial(Sign, np.float32, 0, prize=1e-12), **QUICK).eval_return > 0.99e-12
    assert ReturnScale(9, 0).factor == pytest.approx(1e4)


@pytest.mark.parametrize(
    ("env", "settings"),
    [
        (partial(Sign, np.float64, 1000), {}),
        (partial(Sign, np.float64, 1e6), {"normalize_observations": False, "updates": 1}),
        (partial(Sign, np.float64, 1e6, 1e4), {"batch_size": 4}),
        (partial(Sign, np.float64, 1e9, 1e7), {}),  # its starts alone would call for origins
    ],
)
def test_ordinary_or_unnormalised_observations_are_read_as_they_stand(env, settings):
    assert model_of(train(env, backend="serial", **settings).policy).spaces.is_numeric


def test_origins_pass_over_rounding_errors_and_values_that_are_not_finite():
    assert choose_origins(np.array([[0.3], [0.1 + 0.2]])) == ()
    assert choose_origins(np.array([[np.nan, 0], [1e9, 5]])) == (1e9, 5)
    assert choose_origins(np.zeros((0, 2))) == ()


def test_only_a_true_variance_lowers_the_epsilon():
    means, variances = np.array([0, 0, 1, 0.0]), np.array([1e-20, 0, 1e-16, 4])
    scale = Normalizer(means, variances).coefficients[1]
    np.testing.assert_allclose(scale, [1e10 / 2**0.5, 1e4, 1e4, 0.5], rtol=1e-6)
    fixed = Normalizer(means, variances, 1, fixed_epsilon=True).including(1, means * 0, variances)
    np.testing.assert_allclose(fixed.coefficients[1][0], 1e4)
