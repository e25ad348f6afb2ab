import itertools
from functools import partial

import gymnasium
import numpy as np
import pytest
from generated_spaces import assert_same, nested_spaces, samples
from gymnasium import spaces
from gymnasium.vector.utils import concatenate, create_empty_array
from hypothesis import given
from toy_envs import Scripted

import puffer
from puffer.core.vec_env import engine_of


def acting(space, **kwargs):
    return partial(Scripted, action_space=space, **kwargs)


@given(nested_spaces(floats=(np.float16, np.float32)))
def test_any_nested_action_reaches_the_env_exactly(space):
    actions = samples(space, 3)
    with puffer.make(acting(space), 3, backend="serial") as envs:
        envs.reset()
        rows = engine_of(envs).structure.flat_actions(
            concatenate(space, actions, create_empty_array(space, 3)), 3
        )
        envs.step(rows)
        envs.action_space.seed(0)
        sampled = envs.action_space.sample()
        indices = sampled.reshape(3, -1)[:, : len(engine_of(envs).batch.spec.choices)]
        indices[:] = np.round(indices)
        envs.step(sampled)
        for (first, second), action in zip(envs.get_attr("actions"), actions, strict=True):
            assert_same(first, action)
            assert second in space


def test_the_env_sees_every_value_of_an_offset_discrete_and_no_other(make):
    envs = make(acting(spaces.Discrete(3, start=-1)), 3)
    assert envs.single_action_space == spaces.Discrete(3)
    envs.reset()
    envs.step([0, 1, 2])
    assert envs.get_attr("actions") == [[-1], [0], [1]]
    assert type(envs.get_attr("actions")[0][0]) is np.int64  # as from Gymnasium's vector envs


def test_the_env_sees_every_value_of_a_2d_multidiscrete_with_offsets(make):
    space = spaces.MultiDiscrete([[2, 3], [1, 2]], start=[[-1, 5], [7, 0]])
    envs = make(acting(space))
    assert envs.single_action_space == spaces.MultiDiscrete([2, 3, 1, 2])
    envs.reset()
    for row in itertools.product(*map(range, [2, 3, 1, 2])):
        envs.step([row])
    (seen,) = envs.get_attr("actions")
    assert all(action in space for action in seen)
    assert len({action.tobytes() for action in seen}) == 12


def test_mixed_actions_are_one_float_row_with_the_discrete_parts_first(make):
    envs = make(acting(spaces.Dict(aim=spaces.Box(-1, 1, (2,)), fire=spaces.Discrete(3, start=1))))
    assert envs.single_action_space == spaces.Box(np.float32([0, -1, -1]), np.float32([2, 1, 1]))
    envs.reset()
    envs.step([[2, 0.25, -7]])
    assert_same(envs.get_attr("actions")[0][0], {"aim": np.float32([0.25, -7]), "fire": 3})


def test_a_float64_box_keeps_its_shape_and_precision(make):
    envs = make(acting(spaces.Box(-1, 1, (1, 2), np.float64)))
    envs.reset()
    envs.step([[[0.1, 1e-300]]])
    assert_same(envs.get_attr("actions")[0][0], np.array([[0.1, 1e-300]]))


def test_bad_actions_are_refused_before_any_env_steps(make):
    envs = make(Scripted, 3)
    envs.reset()
    for bad in ([0, 0], [0, 0, 99], [0, 0, 0.7], [0, 0, np.nan], [0, 0, -1]):
        with pytest.raises(ValueError, match="action"):
            envs.step(bad)
    envs.step([1, 0, 1])
    assert envs.get_attr("actions") == [[1], [0], [1]]


class Doubling(gymnasium.ActionWrapper):
    def action(self, action):
        action *= 2
        return action


def test_an_env_may_edit_and_keep_its_action(make):
    envs = make(lambda: Doubling(Scripted(action_space=spaces.Box(-9, 9, (1,)))))
    envs.reset()
    first = np.float32([[1]])
    envs.step(first)
    assert first.item() == envs.actions.item() == 1
    envs.step([[3]])
    assert [action.item() for action in envs.get_attr("actions")[0]] == [2, 6]


def test_an_action_too_large_for_a_float16_box_is_refused_before_any_env_steps(make):
    envs = make(acting(spaces.Box(-1, 1, (2,), np.float16)), 2)
    envs.reset()
    with pytest.raises(ValueError, match=r"action\[1\] for env 1 is -70000.0, .* ±65504"):
        envs.step([[0, 0], [0, -70_000]])
    envs.step([[2, 3], [65_504, 0]])
    assert np.array(envs.get_attr("actions")).tolist() == [[[2, 3]], [[65_504, 0]]]


@pytest.mark.parametrize(
    ("space", "message"),
    [
        (spaces.Dict(path=spaces.Sequence(spaces.Discrete(2))), r'action\["path"\] is a Sequence'),
        (spaces.Box(0, 2**40, (1,), np.int64), "narrow its bounds"),
        (spaces.Tuple([spaces.Discrete(2**25), spaces.Box(0, 1)]), "narrow its bounds"),
        (spaces.Dict(), "holds no values"),
    ],
)
def test_an_action_space_that_cannot_be_a_row_is_refused(space, message):
    with pytest.raises(ValueError, match=message):
        puffer.make(acting(space), backend="serial")


def test_flattening_an_envs_own_actions_never_broadcasts():
    space = spaces.Dict(a=spaces.Box(0, 1, (2,)), b=spaces.Discrete(2))
    structure = engine_of(puffer.make(acting(space), backend="serial")).structure
    with pytest.raises(ValueError, match=r'action\["a"\] must have shape \(3, 2\)'):
        structure.flat_actions({"a": [0, 1], "b": [0, 0, 0]}, 3)
    with pytest.raises(ValueError, match="with the keys"):
        structure.flat_actions({"a": [[0, 1]]}, 1)
