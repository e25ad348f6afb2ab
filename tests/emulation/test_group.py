"""What an error says about the env that it came from."""

import pickle

import pytest
from fragile_envs import fragile
from toy_envs import Counter, Lives, Scripted

import puffer
from puffer.errors import UserError


def facts(error):
    return error.env, error.phase, error.kind


@pytest.mark.parametrize(
    ("where", "phase"), [("constructor", "build"), ("reset", "reset"), ("step", "step")]
)
def test_an_error_carries_the_env_and_the_phase(make, where, phase):
    with pytest.raises(puffer.EnvError) as caught:
        envs = make([fragile(1)[0], *fragile(1, how="raise", where=where)])
        envs.reset()
        envs.step([0, 0])
    assert facts(caught.value) == (1, phase, "raised")


def test_bad_data_is_a_kind_of_its_own(make):
    envs = make(Scripted, 2, env_kwargs=[{}, {"reward": "much"}])
    envs.reset()
    with pytest.raises(puffer.EnvError) as caught:
        envs.step([0, 0])
    assert facts(caught.value) == (1, "step", "bad_data")
    with pytest.raises(AttributeError) as caught:
        envs.get_attr("colour", indices=1)
    assert facts(caught.value) == (1, "get_attr", "raised")


def test_an_envs_own_value_error_is_not_the_users_mistake(make):
    class Spaceless(Lives):
        def action_space(self, agent):
            raise ValueError("no such agent")

    with pytest.raises(puffer.EnvError, match="no such agent") as caught:
        make(Spaceless, 2, env_kwargs={"lives": {"a": [(0, 3)]}})
    assert facts(caught.value) == (0, "spaces", "raised")
    assert not isinstance(caught.value, UserError)


@pytest.mark.parametrize("env", [Counter, "CartPole-v1", lambda **kwargs: Counter(**kwargs)])
def test_a_keyword_that_the_creator_does_not_take_is_the_users_mistake(make, env):
    with pytest.raises(puffer.EnvError, match="no parameter 'lenght'") as caught:
        make(env, 2, env_kwargs={"lenght": 3})
    assert isinstance(caught.value, UserError)
    assert facts(caught.value) == (0, "build", "raised")


def test_a_wrong_keyword_in_the_envs_own_code_is_its_fault(make):
    with pytest.raises(puffer.EnvError, match=r"(?s)Traceback.*lenght") as caught:
        make(lambda length: Counter(lenght=length), 2, env_kwargs={"length": 3})
    assert not isinstance(caught.value, UserError)


def test_a_pickle_keeps_the_class_and_the_facts(make):
    with pytest.raises(puffer.EnvError) as caught:
        make(Counter, 2).call("fly")
    for error in (caught.value, puffer.EnvError("text")):
        copy = pickle.loads(pickle.dumps(error))
        assert (type(copy), str(copy), facts(copy)) == (type(error), str(error), facts(error))
    assert (str(copy), facts(copy)) == ("text", (None, None, None))
