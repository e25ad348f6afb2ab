import sys
from functools import partial

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces
from gymnasium.utils.env_checker import data_equivalence
from stable_baselines3.common.monitor import Monitor
from stable_baselines3.common.vec_env import DummyVecEnv, VecEnv, VecFrameStack, VecNormalize
from toy_envs import Counter, Scripted

import puffer


class Keyed(Scripted):
    def __init__(self):
        parts = {"image": spaces.Box(0, 255, (3,), np.uint8), "speed": spaces.Box(0, 1, (2,))}
        space = spaces.Dict(parts, seed=0)
        super().__init__(space, [space.sample() for _ in range(5)], spaces.Discrete(3, start=2))

    def step(self, action):
        return super().step(action)[0], int(action), False, self.time == 3, {"time": self.time}


CARTPOLES = [partial(gymnasium.make, "CartPole-v1", max_episode_steps=n) for n in (4, 50)]


def transcript(envs):
    envs.seed(3)
    envs.action_space.seed(0)
    results = [envs.reset()]
    for _ in range(30):
        actions = np.array([envs.action_space.sample() for _ in range(envs.num_envs)])
        observations, *rest, infos = envs.step(actions)
        for info in infos:
            info.get("episode", {}).pop("t", None)
        results.append((observations, *rest, tuple(infos)))
    return [plain(result) for result in results]


def plain(value):
    if isinstance(value, dict):
        return {key: plain(part) for key, part in value.items()}
    return tuple(map(plain, value)) if isinstance(value, tuple) else value


def reference(creators):
    return DummyVecEnv([lambda creator=creator: Monitor(creator()) for creator in creators])


def assert_same(ours, theirs):
    assert ours.observation_space == theirs.observation_space
    assert ours.action_space == theirs.action_space
    for our, their in zip(transcript(ours), transcript(theirs), strict=True):
        assert data_equivalence(our, their), f"{our}\n{their}"


def test_it_gives_what_dummy_vec_env_gives_over_monitors(make):
    ours = puffer.to_sb3(make(CARTPOLES, copy=False))
    assert isinstance(ours, VecEnv)
    assert_same(ours, reference(CARTPOLES))


def test_dict_observations_and_offset_actions_are_the_envs_own():
    assert_same(puffer.to_sb3(puffer.make(Keyed, 2, backend="serial")), reference([Keyed] * 2))


def test_ocean_under_its_wrappers_gives_what_dummy_vec_env_gives():
    ours = puffer.to_sb3(puffer.make("cartpole", 3, env_kwargs={"max_steps": 12}))
    theirs = reference([partial(gymnasium.make, "puffer/cartpole-v0", max_steps=12)] * 3)
    assert_same(*(VecFrameStack(VecNormalize(envs), 2) for envs in (ours, theirs)))


@pytest.mark.parametrize("ending", [(True, False), (False, True), (True, True)])
def test_four_episodes_of_a_counter_give_twelve_transitions_within_episodes(ending):
    envs = puffer.to_sb3(puffer.make(partial(Counter, ending=ending), backend="serial"))
    (before,), transitions = envs.reset(), []
    for _ in range(12):
        (after,), _, (done,), (info,) = envs.step(np.zeros(1, int))
        last = info["terminal_observation"] if done else after
        transitions.append((*before[1:], *last[1:]))
        assert info["state"].tolist() == last.tolist()
        assert info["TimeLimit.truncated"] == (done and not ending[0])
        if done:
            assert (info["episode"]["r"], info["episode"]["l"]) == (6, 3)
            assert envs.reset_infos[0]["state"].tolist() == after.tolist()
        before = after
    assert transitions == [(i, t, i, t + 1) for i in range(4) for t in range(3)]
    assert envs.reset().tolist() == [[0, 4, 0]]
    assert envs.step(np.ones(1, int))[0].tolist() == [[0, 4, 1]]


def test_seeds_and_options_reach_each_env_once():
    envs = puffer.to_sb3(puffer.make(Counter, 2, backend="serial"))
    envs.seed(4)
    envs.reset()
    envs.set_options([{"level": 1}, {}])
    envs.reset()
    assert envs.get_attr("resets") == [[(4, None), (None, {"level": 1})], [(5, None), (None, None)]]


def test_an_envs_own_monitor_decides_what_an_episode_is():
    class EndsEarly(gymnasium.Wrapper):
        def step(self, action):
            observation, reward, _, truncated, info = self.env.step(action)
            return observation, reward, True, truncated, info

    envs = puffer.to_sb3(puffer.make(lambda: EndsEarly(Monitor(Counter())), backend="serial"))
    envs.reset()
    _, _, (done,), (info,) = envs.step(np.zeros(1, int))
    assert done and "episode" not in info
    assert envs.env_is_wrapped(EndsEarly) == envs.env_is_wrapped(gymnasium.Wrapper) == [True]
    assert envs.env_is_wrapped(gymnasium.wrappers.TimeLimit) == [False]


def test_attributes_masks_and_pictures_are_served():
    made = puffer.make("g2048", 4)
    envs = puffer.to_sb3(made)
    envs.reset()
    envs.set_attr("max_steps", 9)
    assert envs.get_attr("max_steps", [1, 2]) == [9, 9]
    assert envs.has_attr("action_masks") and not envs.has_attr("typo")
    assert np.array_equal(envs.env_method("action_masks"), made.action_masks)
    assert envs.render().shape[0] == 2 * made.render().shape[0]


def test_a_game_of_turns_is_refused():
    with pytest.raises(puffer.UsageError, match="absent or waiting"):
        puffer.to_sb3(puffer.make("connect4")).reset()


def test_a_missing_package_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "stable_baselines3", None)
    with pytest.raises(ModuleNotFoundError, match="pip install stable-baselines3"):
        puffer.to_sb3(puffer.make("cartpole"))
