from functools import partial

import gymnasium
import numpy as np
import pytest
from backends import serial_only
from gymnasium import spaces
from toy_envs import Counter, Scripted

import puffer

MASKED = spaces.Dict(x=spaces.Discrete(9), action_mask=spaces.MultiBinary(2))
masked = partial(
    Scripted, MASKED, [{"x": 1, "action_mask": np.int8([0, 1])}, {"x": 2, "action_mask": [1.0, 0]}]
)


@pytest.mark.parametrize("drop", [None, "action_mask"])
@serial_only
def test_a_mask_in_the_observation_is_picked_up(make, drop):
    envs = make(masked, drop=drop)
    envs.reset()
    assert envs.action_masks.tolist() == [[False, True]]
    envs.step([1])
    assert envs.action_masks.tolist() == [[True, False]]


def add_mask(info, step):
    return {**info, "action_mask": np.array([step % 2, 1], bool)}


class MaskInInfo(gymnasium.Wrapper):
    def reset(self, **kwargs):
        observation, info = self.env.reset(**kwargs)
        return observation, add_mask(info, observation[2])

    def step(self, action):
        *results, info = self.env.step(action)
        return *results, add_mask(info, results[0][2])


def test_a_mask_in_the_info_is_picked_up_without_an_extra_reset(make):
    envs = make(lambda: MaskInInfo(Counter()), 2)
    assert envs.action_masks.shape == (2, 2)
    assert envs.reset()[0][:, 1].tolist() == [0, 0]
    firsts = []
    for _ in range(3):
        envs.step([1, 1])
        firsts.append(envs.action_masks[0, 0])
    assert firsts == [True, False, False]  # the last is the new episode's


def test_an_env_with_no_masks_has_none_and_is_built_once():
    built = []
    envs = puffer.make(lambda: built.append(Counter()) or built[-1], 2, backend="serial")
    assert envs.action_masks is None and len(built) == 2


@pytest.mark.parametrize(
    ("space", "mask"),
    [
        (spaces.MultiDiscrete([2, 3]), (np.int8([1, 0]), np.int8([0, 0, 1]))),
        (spaces.Dict(a=spaces.Discrete(2), b=spaces.Discrete(3)), {"b": [0, 0, 1], "a": [1, 0]}),
    ],
)
@serial_only
def test_a_mask_may_be_nested_like_the_action(make, space, mask):
    envs = make(partial(Scripted, action_space=space, info={"action_mask": mask}))
    envs.reset()
    assert envs.action_masks.tolist() == [[1, 0, 0, 0, 1]]


@pytest.mark.parametrize("mask", [[1, 0, 1], np.int8([1, 2]), [0, -np.inf]])
def test_a_bad_mask_is_refused_unless_masks_are_switched_off(mask):
    creator = partial(Scripted, info={"action_mask": mask})
    with pytest.raises(puffer.EnvError, match=r"env 0 returned (an )?action_mask"):
        puffer.make(creator, backend="serial").reset()
    envs = puffer.make(creator, backend="serial", action_masks=False)
    envs.reset()
    assert envs.action_masks is None


class LateMask(Counter):
    def step(self, action):
        return *super().step(action)[:4], {"action_mask": [0, 1]}


def test_a_mask_that_comes_late_is_warned_of_and_can_be_asked_for():
    envs = puffer.make(LateMask, backend="serial")
    envs.reset()
    with pytest.warns(UserWarning, match="pass action_masks=True"):
        envs.step([0])
    envs = puffer.make(LateMask, backend="serial", action_masks=True)
    envs.reset()
    assert envs.action_masks.tolist() == [[True, True]]
    envs.step([0])
    assert envs.action_masks.tolist() == [[False, True]]
