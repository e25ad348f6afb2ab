import gymnasium
import numpy as np
import pytest
from backends import serial_only
from gymnasium import spaces
from toy_envs import Counter, Lives, Noise, Scripted

import puffer
from puffer.emulation import GymnasiumPufferEnv, PettingZooPufferEnv


@serial_only
def test_a_pufferlib_creator_gives_the_same_results_as_the_bare_env(make):
    def creator(buf=None, seed=0):
        return GymnasiumPufferEnv(env=gymnasium.make("CartPole-v1"), buf=buf, seed=seed)

    wrapped, bare = make(creator, 3, seed=1), make("CartPole-v1", 3, seed=1)
    np.testing.assert_equal(wrapped.reset(), bare.reset())
    for _ in range(30):
        np.testing.assert_equal(wrapped.step([1, 0, 1]), bare.step([1, 0, 1]))


@serial_only
def test_drop_reaches_a_wrapped_env(make):
    space = spaces.Tuple([spaces.Sequence(spaces.Discrete(2)), spaces.Discrete(9)])
    envs = make(lambda: GymnasiumPufferEnv(Scripted(space, [((), 4)])), drop=[0])
    assert envs.reset()[0].tolist() == [[4]]


class Bonus(GymnasiumPufferEnv):
    def step(self, actions):
        observations, reward, *rest = super().step(actions)
        return observations, reward + 100, *rest


@serial_only
def test_a_subclass_that_changes_step_is_not_bypassed(make):
    envs = make(lambda buf: Bonus(env_creator=Counter, env_kwargs={"length": 2}, buf=buf), 2)
    envs.reset()
    assert [envs.step([0, 0])[1][1] for _ in range(4)] == [101, 102, 101, 102]
    assert envs.final_observations.tolist() == [[0, 1, 2]] * 2
    assert envs.observations.tolist() == [[0, 2, 0]] * 2


def test_on_its_own_a_gymnasium_env_stops_at_the_end_of_an_episode():
    env = GymnasiumPufferEnv(env_creator=Counter, env_args=[7, 2])
    with pytest.raises(puffer.UsageError):
        env.step(0)
    assert env.reset()[0].tolist() == [[7, 0, 0]]
    env.step(env.action_space.sample())
    observations, reward, terminated, truncated, info = env.step(1)
    assert observations.tolist() == [info["state"].tolist()] == [[7, 0, 2]]
    assert (reward, terminated, truncated, env.done) == (2, True, False, True)
    with pytest.raises(puffer.UsageError):
        env.step(0)
    assert env.reset()[0].tolist() == [[7, 1, 0]]


def test_the_seed_is_for_the_first_reset_and_buf_gets_the_results():
    buf = {"observations": np.zeros((1, 2))}
    env = GymnasiumPufferEnv(Noise(), buf=buf, seed=4)
    env.reset()
    assert buf["observations"][0].tolist() == Noise().reset(seed=4)[0].tolist()
    assert env.reset()[0][0].tolist() != Noise().reset(seed=4)[0].tolist()


def test_on_its_own_a_pettingzoo_env_has_an_entry_for_every_agent():
    env = PettingZooPufferEnv(Lives({"a": [(0, 1)], "b": [(0, 2)]}))
    assert list(env.reset()[0]) == env.agents == ["a", "b"]
    observations, rewards, terminals, _, _ = env.step(np.array([0, 1]))
    assert (observations["a"].tolist(), terminals) == ([0, 1], {"a": True, "b": False})
    with pytest.raises(ValueError, match=r"needed for \['b'\]"):
        env.step({"a": 0})
    _, rewards, _, _, infos = env.step({"b": 2})
    assert (rewards, infos["b"], env.done, env.agents) == ({"a": 0, "b": 2}, {"time": 2}, True, [])


def test_the_wrong_kind_of_env_is_refused():
    with pytest.raises(TypeError, match="cannot wrap"):
        PettingZooPufferEnv(Counter())
    with pytest.raises(ValueError, match="exactly one"):
        GymnasiumPufferEnv()
