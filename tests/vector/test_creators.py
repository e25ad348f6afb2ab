import copy
import subprocess
import sys
from functools import partial

import gymnasium
import pytest
from backends import serial_only
from gymnasium.envs.registration import EnvSpec
from toy_envs import Counter

import puffer


@pytest.fixture
def registered():
    gymnasium.register(
        "Late-v3", lambda **kwargs: Counter(**kwargs), max_episode_steps=2, disable_env_checker=True
    )
    yield
    del gymnasium.registry["Late-v3"]


@pytest.mark.parametrize("name", ["Late-v3", "Late", "toy_envs:Late-v3", "toy_envs:Counter"])
def test_an_env_is_found_by_name_and_keeps_it(make, registered, name):
    envs = make(name, 2, env_kwargs={"env_id": 9})
    assert envs.name == name
    assert envs.reset()[0].tolist() == [[9, 0, 0]] * 2
    envs.step([0, 0])
    assert envs.step([0, 0])[3].all() == ("Late" in name)


def test_an_id_may_point_into_the_main_script(make, monkeypatch):
    monkeypatch.setattr(sys.modules["__main__"], "Local", partial(Counter, 6), raising=False)
    monkeypatch.setitem(gymnasium.registry, "Local-v0", EnvSpec("Local-v0", "__main__:Local"))
    assert make("Local-v0").reset()[0].tolist() == [[6, 0, 0]]


def test_ids_of_installed_packages_need_no_import():
    script = "import puffer; [puffer.make(n, backend='serial').reset() for n in {}]"
    names = ["ALE/Breakout-v5", "MiniGrid-DoorKey-5x5-v0"]
    subprocess.run([sys.executable, "-c", script.format(names)], check=True, capture_output=True)


@serial_only
def test_arguments_are_shared_or_given_for_each_env(make):
    shared = make([Counter, Counter], env_args=[4], env_kwargs={"length": 7})
    each = make([Counter] * 2, env_args=[[4], [5]], env_kwargs=[{"length": 7}, {"length": 8}])
    assert (shared.reset()[0][:, 0].tolist(), shared.get_attr("length")) == ([4, 4], [7, 7])
    assert (each.reset()[0][:, 0].tolist(), each.get_attr("length")) == ([4, 5], [7, 8])


def test_a_creator_gets_its_seed_only_if_it_names_one_that_is_not_already_set(make):
    def seeded(seed=0):
        return Counter(seed)

    assert make(seeded, 2, seed=[3, 4]).reset()[0][:, 0].tolist() == [3, 4]
    assert make(seeded, env_kwargs={"seed": 8}).reset()[0][0, 0] == 8
    assert make(seeded, env_args=[9]).reset()[0][0, 0] == 9
    assert make(partial(gymnasium.make, "CartPole-v1")).num_envs == 1


def test_an_ocean_name_makes_an_ocean_env():
    envs = puffer.make("puffer_cartpole", backend="serial", env_kwargs={"max_steps": 5})
    assert (type(envs).__name__, envs.get_attr("max_steps")) == ("OceanEnv", [5])


SHARED = Counter()


@pytest.mark.parametrize(
    ("env", "arguments", "error", "message"),
    [
        ("cartpol", {}, ValueError, "did you mean cartpole"),
        ("Pendulum-v9", {}, ValueError, "did you mean Pendulum-v1"),
        ("?? !!", {}, ValueError, "a Gymnasium id or module:callable"),
        ("toy_envs:Countr", {}, ValueError, "did you mean Counter"),
        ("absent_module:make", {}, ValueError, "No module named 'absent_module'"),
        (Counter(), {}, TypeError, "not an env instance"),
        (3, {}, TypeError, "a name, a callable or a list"),
        (["cartpole"] * 2, {}, ValueError, "not in a list"),
        ([], {}, ValueError, "empty"),
        (Counter, {"num_envs": 0}, ValueError, "num_envs"),
        (Counter, {"num_envs": 2.0}, TypeError, "num_envs"),
        (Counter, {"num_envs": 10**12}, ValueError, "num_envs"),
        ([Counter], {"num_envs": 2}, ValueError, "1 creators"),
        (lambda: None, {}, TypeError, "returned None"),
        (lambda: SHARED, {"num_envs": 2}, ValueError, "same object"),
        (partial(gymnasium.make_vec, "CartPole-v1"), {}, TypeError, "VectorEnv"),
        (Counter, {"backend": "serail"}, ValueError, "did you mean serial"),
        (Counter, {"backend": int}, TypeError, "backend"),
        (Counter, {"threads": 2}, ValueError, "threads=2 does not apply"),
        (Counter, {"max_agents": 2}, ValueError, "only to PettingZoo"),
        (Counter, {"env_kwargs": [{}, {}]}, ValueError, "2 entries"),
        ("CartPole-v1", {"env_args": [1]}, TypeError, "no env_args"),
        ("cartpole", {"env_kwargs": [{}]}, TypeError, "takes one dict"),
        ("cartpole", {"drop": ["x"]}, ValueError, "does not apply"),
    ],
)
def test_a_bad_argument_gets_a_clear_error(env, arguments, error, message):
    with pytest.raises(error, match=message):
        puffer.make(env, **{"backend": "serial", **arguments})


def test_a_keyword_that_make_lacks_is_pointed_to_env_kwargs_or_to_its_nearest():
    with pytest.raises(TypeError, match=r"pass env_kwargs=\{'gravity': \.\.\.\}$"):
        puffer.make("cartpole", gravity=3.7)
    with pytest.raises(TypeError, match="or did you mean num_envs"):
        puffer.make("cartpole", n_envs=4)


@pytest.mark.parametrize(
    ("env", "remedy"), [("cartpole", "snapshot"), ("CartPole-v1", "a new one")]
)
def test_vector_envs_say_that_they_cannot_be_copied(env, remedy):
    with puffer.make(env, backend="serial") as envs, pytest.raises(TypeError, match=remedy):
        copy.deepcopy(envs)


def test_an_id_is_found_through_the_entry_point_of_its_namespace():
    with puffer.make("MinAtar/Freeway-v1", backend="serial") as envs:
        assert envs.reset()[0].shape == (1, 10, 10, 7)
    with pytest.raises(ValueError, match="did you mean MinAtar/Freeway-v1"):
        puffer.make("MinAtar/Freway-v1")


def test_an_atari_game_that_has_no_noop_is_preprocessed_too():
    with puffer.make("ALE/Backgammon-v5", preprocess="atari") as envs:
        assert envs.reset()[0].shape == (1, 4, 84, 84)
