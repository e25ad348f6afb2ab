"""Runs that start from another run's policy."""

import json

import numpy as np
import off_policy_runs
import pytest
from learners import weights_of
from small_runs import SMALL_FLAGS, opened, train

import puffer
from puffer.cli import main

NETWORK = {"hidden_size": 24, "num_layers": 1, "activation": "relu", "frame_stack": 2}


@pytest.fixture(scope="module")
def first(tmp_path_factory):
    return train("cartpole", tmp_path_factory.mktemp("first"), policy=NETWORK)


@pytest.mark.parametrize("learner", ["native", "torch"])
@pytest.mark.parametrize("source", ["folder", "checkpoint", "policy", None])
def test_it_has_the_network_and_weights_whatever_the_env_is_tuned_for(first, source, learner):
    init = getattr(first, source) if source else first
    run = train("CartPole-v1", init=init, learning_rate=0, learner=learner, backend="serial")
    np.testing.assert_equal(weights_of(run.policy), weights_of(first.policy))
    assert (run.steps, run.gradient_steps) == (256, 8)


def test_the_normaliser_goes_on_and_the_run_records_its_start(first, tmp_path):
    assert (
        main(
            [
                "train",
                "cartpole",
                "--init",
                str(first.folder),
                "--out",
                str(tmp_path),
                *SMALL_FLAGS,
                "--train.total-timesteps=64",
            ]
        )
        == 0
    )
    description, tensors = opened(tmp_path / "checkpoint.safetensors")
    assert tensors["normalizer.count"] == 256 + 64 and description["progress"]["steps"] == 64
    assert json.loads((tmp_path / "run.json").read_text())["starts"][0]["init"] == str(
        first.checkpoint
    )
    assert puffer.train(resume=tmp_path, total_timesteps=128).steps == 128


def test_a_trained_policy_learns_changed_physics_sooner():
    heavy = {"env_kwargs": {"mass": 1.5}, "total_timesteps": 60_000, "out": False, "threads": 1}
    trained = puffer.train("pendulum", out=False, threads=1)
    tuned, fresh = (puffer.train("pendulum", init=init, **heavy) for init in (trained, None))
    assert tuned.eval_return > -400 > fresh.eval_return


@pytest.mark.parametrize("learner", ["native", "torch"])
def test_an_off_policy_run_keeps_its_algorithm_and_critics(learner, tmp_path):
    before = off_policy_runs.train("td3", out=tmp_path / "first")
    settings = {"total_timesteps": 50, "learner": learner, "eval_episodes": 0}
    run = puffer.train("pendulum", init=before, out=tmp_path / "second", **settings)
    old, new = (opened(one.checkpoint)[1] for one in (before, run))
    assert run.algo == "td3" and not new["state.optimizer.steps"].any()
    for name in "policy.trunk.0.weight", "state.critics.q1.0.weight":
        np.testing.assert_array_equal(new[name], old[name])
    np.testing.assert_array_equal(
        new["state.target.policy.trunk.0.weight"], old["policy.trunk.0.weight"]
    )


@pytest.mark.parametrize(
    ("env", "settings", "message"),
    [
        (
            "acrobot",
            {},
            r"for observations \(4,\) and choices \[2\], but acrobot has .*\(6,\).*\[3\]",
        ),
        ("cartpole", {"policy": {"hidden_size": 8}}, "hidden_size comes from init, where it is 24"),
        ("cartpole", {"normalize_observations": False}, "normalize_observations comes from init"),
        ("cartpole", {"algo": "dqn"}, "dqn cannot start from a policy that ppo trained"),
        ("cartpole", {"resume": "latest"}, "does not go with resume"),
        ("cartpole", {"init": 3}, "init must be a run"),
    ],
)
def test_what_does_not_fit_is_refused(first, env, settings, message):
    with pytest.raises((TypeError, ValueError), match=message):
        puffer.train(env, **{"init": first, "out": False} | settings)
