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


def test_a_pettingzoo_wrappers_spaces_are_those_of_a_batch_and_also_give_each_agents():
    env = PettingZooPufferEnv(Lives({"a": [(0, 5)], "b": [(0, 5)]}))
    assert env.action_space == spaces.MultiDiscrete([3, 3])
    assert env.observation_space.shape == (2, 2)
    assert env.action_space("b") == spaces.Discrete(3)
    assert env.reset()[0]["a"] in env.observation_space("a")
    with pytest.raises(ValueError, match="no agent 'c'"):
        env.action_space("c")


@pytest.mark.parametrize("dtype", [np.uint8, np.int64])
def test_a_row_viewed_as_obs_dtype_has_the_spaces_nesting(dtype):
    pair = spaces.Tuple([spaces.Box(0, 9, (3,), dtype), spaces.Discrete(9)])
    space = spaces.Dict(a=spaces.Box(0, 9, (1, 2), dtype), b=pair, c=spaces.Box(0, 9, (), dtype))
    env = GymnasiumPufferEnv(Scripted(space, [{"a": [[1, 2]], "b": ([3, 4, 5], 6), "c": 7}]))
    ((record,),) = env.reset()[0].view(env.obs_dtype)
    parts = record["a"], record["b"]["f0"], record["b"]["f1"], record["c"]
    assert [part.tolist() for part in parts] == [[[1, 2]], [3, 4, 5], 6, 7]


def test_episode_stats_gives_totals_at_the_end_and_masks_all_along():
    info = {"coins": np.uint8(200), "team": {"hits": True}, "name": "x", "action_mask": [1, 0]}
    env = puffer.EpisodeStats(gymnasium.wrappers.TimeLimit(Scripted(reward=2, info=info), 2))
    totals = {"coins": 400, "team/hits": 2, "episode_return": 4, "episode_length": 2}
    for _ in range(2):
        env.reset()
        assert env.step(0)[4] == {"action_mask": [1, 0]}
        assert env.step(0)[4] == totals | {"action_mask": [1, 0]}


def test_clip_action_takes_any_action_and_passes_on_one_within_bounds():
    env = Scripted(action_space=spaces.Box(-1, 1, (2,)))
    envs = puffer.make(lambda: puffer.ClipAction(env), backend="serial")
    envs.reset()
    envs.step([[-7, 0.5]])
    assert env.actions[0].tolist() == [-1, 0.5]
