"""What `puffer.train` and `puffer.evaluate` say when they cannot go on."""

from functools import partial

import pytest
from fragile_envs import Fragile
from small_runs import train

import puffer


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"config": {"train": {}}}, "give settings as keywords"),
        ({"out": True}, "out must be a folder's path"),
        ({"resume": True}, "named by its path"),
        ({"wind": 3}, "no setting 'wind'.* in env_kwargs"),
        ({"clip_range": 3}, "did you mean clip_coef"),
        ({"drop": 3}, "a key or a list of keys"),
        ({"eval_env": "pendulum", "eval_episodes": 1}, "but pendulum has"),
        ({"eval_env": "cartpol", "eval_episodes": 1}, "did you mean cartpole"),
        ({"eval_env": "cartpole"}, "eval_env needs train.eval_episodes"),
    ],
)
def test_a_mistake_is_refused_before_any_training(arguments, message):
    seen = []
    with pytest.raises((TypeError, ValueError), match=message):
        train("cartpole", callbacks=seen.append, **arguments)
    assert not seen


def test_a_run_and_a_policy_in_each_others_place_get_the_remedy():
    run = train("cartpole")
    with pytest.raises(TypeError, match=r"or be run\.policy, not a Run"):
        puffer.evaluate(run, "cartpole")
    with pytest.raises(TypeError, match="as resume="):
        train("cartpole", policy=run.policy)
    with pytest.raises(TypeError, match="deterministic must be"):
        puffer.evaluate(run.policy, "cartpole", deterministic="no")


def test_a_closing_evaluation_that_fails_says_where_the_policy_is(tmp_path, capsys):
    broken = partial(Fragile, how="raise", where="reset")
    with puffer.make(broken, backend="serial") as envs, pytest.raises(puffer.EnvError):
        harmless = {"env_kwargs": {"where": "nowhere"}, "backend": "serial"}
        train(Fragile, tmp_path, updates=1, eval_env=envs, eval_episodes=1, **harmless)
    assert f"the run is saved in {tmp_path}" in capsys.readouterr().err
    assert isinstance(puffer.load(tmp_path), puffer.Policy)
