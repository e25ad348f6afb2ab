"""Callbacks, evaluation during training, stopping and schedules."""

import numpy as np
import pytest
from learners import weights_of
from small_runs import train
from toy_envs import Counter, Noise

import puffer


def progress_of(env, **settings):
    seen = []
    train(env, callbacks=seen.append, **settings)
    return seen


def test_only_true_stops_training():
    assert train("cartpole", callbacks=[lambda _: 12, lambda _: "text"]).steps == 256
    assert (
        train("cartpole", callbacks=[lambda progress: np.int64(progress.updates) > 1]).steps == 128
    )
    with pytest.raises(TypeError, match="callable"):
        train("cartpole", callbacks=[3])


@pytest.mark.parametrize("env", ["cartpole", Noise])
def test_evaluating_during_training_does_not_change_it(env):
    seen = progress_of(env, updates=5, eval_interval=2, eval_episodes=3, backend="serial")
    assert [one.updates for one in seen if one.eval_return is not None] == [2, 4, 5]
    policy = train(env, updates=5, backend="serial").policy
    np.testing.assert_equal(weights_of(seen[-1].policy()), weights_of(policy))
    options = {"num_envs": 8, "backend": "serial"} if env is Noise else {}
    assert seen[-1].eval_return == puffer.evaluate(policy, env, 3, **options).mean_return


def test_made_envs_need_others_to_evaluate_on():
    with puffer.make(Noise, 2, backend="serial") as envs:
        for eval_env in (None, envs):
            with pytest.raises(ValueError, match="eval_env"):
                puffer.train(envs, out=False, eval_interval=1, eval_env=eval_env)


def test_training_stops_at_a_target_once_enough_episodes_have_met_it():
    options = {"updates": 9, "backend": "serial", "env_kwargs": {"length": 2}}  # a return of 3
    assert train(Counter, stop_at_return=3, **options).steps == 4 * 64  # 32 episodes an update
    assert train(Counter, stop_at_return=3.1, **options).steps == 9 * 64
    evaluated = train(Counter, stop_at_return=3, eval_interval=2, eval_episodes=1, **options)
    assert (evaluated.steps, evaluated.eval_return) == (2 * 64, 3)


@pytest.mark.parametrize(
    ("schedule", "left"), [("linear", [1, 0.75, 0.5, 0.25]), ("cosine", [1, 0.85355, 0.5, 0.14645])]
)
def test_the_learning_rate_the_clip_and_the_entropy_follow_the_schedule(schedule, left):
    first = {"learning_rate": 0.01, "clip_coef": 0.3, "ent_coef": 0}
    last = {"min_lr_ratio": 0.1, "final_clip_coef": 0.1, "final_ent_coef": 0.04}
    seen = progress_of("cartpole", schedule=schedule, **first, **last)
    expected = np.array([0.001, 0.1, 0.04]) + np.outer(left, [0.009, 0.2, -0.04])
    np.testing.assert_allclose([list(vars(one.rates).values()) for one in seen], expected, 1e-4)


def test_rates_without_a_final_value_stay_as_they_are():
    seen = progress_of("cartpole", anneal_lr=False, learning_rate=0.01, clip_coef=0.3, ent_coef=0.1)
    assert {tuple(vars(one.rates).values()) for one in seen} == {(0.01, 0.3, 0.1)}
