"""What `puffer.train` and `puffer.evaluate` refuse."""

import pytest
from runs import train

import puffer


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"config": {"train": {}}}, "give settings as keywords"),
        ({"out": True}, "out must be a folder's path"),
        ({"resume": True}, "named by its path"),
        ({"wind": 3}, "no setting 'wind'.* in env_kwargs"),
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
