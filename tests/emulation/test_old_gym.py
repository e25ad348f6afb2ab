import random
from functools import partial

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces
from toy_envs import Scripted

import puffer
from puffer.emulation.old_gym import gymnasium_space


class Dice:
    """Gym 0.21's API. It runs out of time on its second step, and action 1 ends it by its rules."""

    observation_space, action_space = spaces.Box(0, 1, (2,), np.float64), spaces.Discrete(2)

    def seed(self, seed):
        self.rng = random.Random(seed)

    def reset(self):
        self.age = 0
        return self.rng.random(), 0.0

    def step(self, action):
        self.age += 1
        info = {"TimeLimit.truncated": not action} if self.age == 2 else {}
        return [0.5, 0.5], 1.0, bool(action) or self.age == 2, info

    def render(self, mode="human"):
        return np.ones((2, 2, 3), np.uint8) if mode == "rgb_array" else None


def converted():
    return gymnasium.wrappers.TimeLimit(puffer.GymToGymnasium(Dice()), 9)


@pytest.mark.parametrize("creator", [Dice, converted])
def test_an_old_env_is_seeded_drawn_and_tells_a_time_limit_from_an_ending(make, creator):
    envs = make(creator, 2)
    firsts = envs.reset(seed=[4, 5])[0][:, 0]
    assert firsts.tolist() == [random.Random(4).random(), random.Random(5).random()]
    assert not np.any(envs.step([0, 0])[2:4])
    assert np.array(envs.step([0, 1])[2:4]).tolist() == [[False, True], [True, False]]
    assert envs.render().all() and envs.get_attr("age") == [0, 0]


def test_a_reset_with_no_seed_still_seeds_np_random():
    class Unseeded(Scripted):
        def reset(self):
            return int(self.np_random.integers(99)), {}

    envs = puffer.make(partial(Unseeded, spaces.Discrete(99)), backend="serial")
    assert envs.reset(seed=[7])[0].item() == np.random.default_rng(7).integers(99)


@pytest.mark.parametrize("with_info", [False, True])
def test_an_observation_that_looks_like_a_pair_with_an_info_is_told_from_one(with_info):
    class Pair(Scripted):
        def reset(self, seed=None):
            return ((3, {"x": 4}), {"note": 1}) if with_info else (3, {"x": 4})

    space = spaces.Tuple([spaces.Discrete(9), spaces.Dict(x=spaces.Discrete(9))])
    assert puffer.make(partial(Pair, space), backend="serial").reset()[0].tolist() == [[3, 4]]


@pytest.mark.parametrize(
    ("space", "observation"),
    [
        (spaces.Box(0, 1, (2,)), np.zeros(2)),
        (spaces.Discrete(2), 0),
        (spaces.Tuple([spaces.Discrete(2)] * 2), (0, 1)),
        (spaces.Dict(x=spaces.Discrete(2)), {"x": 0}),
    ],
)
def test_a_reset_whose_info_is_no_dict_is_not_taken_for_an_old_one(space, observation):
    envs = puffer.make(partial(Scripted, space, [observation], info=[]), backend="serial")
    with pytest.raises(puffer.EnvError, match=r"info = \[\], but it must be a dict"):
        envs.reset()


def test_an_old_reset_that_ignores_its_keywords_is_still_seeded():
    class Lenient(Dice):
        rng = random.Random(0)

        def reset(self, **kwargs):
            return super().reset()

    envs = puffer.make(Lenient, backend="serial")
    assert envs.reset(seed=[4])[0][0, 0] == random.Random(4).random()


def test_a_step_that_forgets_its_info_is_not_taken_for_an_old_one():
    class Forgetful(Scripted):
        def step(self, action):
            return super().step(action)[:4]

    envs = puffer.make(Forgetful, backend="serial")
    envs.reset()
    with pytest.raises(puffer.EnvError, match="4 values from step"):
        envs.step([0])


class SeededDice(Dice):
    def reset(self, seed=None):
        return super().reset()


@pytest.mark.parametrize("base", [Dice, SeededDice])
def test_an_old_env_inside_gymnasiums_wrappers_gets_the_remedy(base):
    kind = type("Old", (base, gymnasium.Env), {})
    with pytest.raises(puffer.EnvError, match="GymToGymnasium"):
        puffer.make(lambda: gymnasium.wrappers.TimeLimit(kind(), 9), backend="serial").reset()


def old(name, **members):
    return type(name, (), {"__module__": f"gym.spaces.{name.lower()}", **members})()


def test_gyms_own_spaces_become_gymnasiums():
    box = old(
        "Box", low=np.zeros(2, np.uint8), high=np.ones(2, np.uint8), shape=(2,), dtype=np.uint8
    )
    parts = [
        old("Discrete", n=3),
        old("MultiBinary", n=2),
        old("MultiDiscrete", nvec=[2, 3], dtype=np.int64),
    ]
    space = gymnasium_space(old("Dict", spaces={"z": box, "a": old("Tuple", spaces=parts)}))
    assert list(space) == ["z", "a"] and space["z"] == spaces.Box(0, 1, (2,), np.uint8)
    assert list(space["a"]) == [
        spaces.Discrete(3),
        spaces.MultiBinary(2),
        spaces.MultiDiscrete([2, 3]),
    ]
    envs = puffer.make(partial(Scripted, box, [[1, 0]], parts[0]), backend="serial")
    assert envs.reset()[0].tolist() == [[1, 0]] and envs.single_action_space == spaces.Discrete(3)
