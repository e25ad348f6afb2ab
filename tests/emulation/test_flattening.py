from functools import partial

import numpy as np
import pytest
from gymnasium import spaces
from gymnasium.vector.utils import concatenate, create_empty_array
from toy_envs import Lives, Scripted

import puffer

PLACE, NAME = spaces.Box(-1, 1, (2, 2)), spaces.Text(5)
NESTED = spaces.Dict(
    a=spaces.Tuple([spaces.Discrete(3), PLACE]), name=NAME, on=spaces.MultiBinary(3)
)


def showing(space, **arguments):
    """Three envs' rows, and the values that they hold."""
    space.seed(0)
    values = [space.sample() for _ in range(3)]
    creators = [partial(Scripted, space, [value]) for value in values]
    envs = puffer.make(creators, backend="serial", **arguments)
    return envs, envs.reset()[0], values


@pytest.mark.parametrize(
    "space", [PLACE, spaces.Discrete(5), NAME, NESTED, spaces.OneOf([PLACE, NESTED])]
)
def test_flatten_undoes_unflatten_with_any_leading_dimensions(space):
    envs, rows, _ = showing(space)
    for batch in (rows, rows[0], np.stack([rows, rows]), rows[:0]):
        np.testing.assert_array_equal(envs.flatten(envs.unflatten(batch)), batch, strict=True)


@pytest.mark.parametrize("drop", [None, "name", "a.0"])
def test_gymnasiums_batch_of_an_envs_own_values_gives_the_envs_rows(drop):
    envs, rows, values = showing(NESTED, drop=drop)
    batch = concatenate(NESTED, values, create_empty_array(NESTED, 3))
    np.testing.assert_array_equal(envs.flatten(batch), rows)


def test_agents_that_are_nested_differently_go_by_dotted_keys():
    class Mixed(Lives):
        def observation_space(self, agent):
            return PLACE if agent == "a" else spaces.Dict(x=spaces.Discrete(3))

    envs = puffer.make(lambda: Mixed({"a": [], "b": []}), backend="serial")
    rows = envs.flatten({"observation": np.ones((2, 2, 2)), "x": [1, 2]})
    assert envs.unflatten(rows)["x"].tolist() == [1, 2]


@pytest.mark.parametrize(
    ("nested", "message"),
    [
        ({"x": [1]}, "must be a dict with the keys"),
        ({"x": [1, 2], "y": [[0.5]]}, r'observation\["y"\] with shape \(1, 1\)'),
        ({"x": [0.5], "y": [[0.5]]}, "does not fit its int64"),
    ],
)
def test_what_does_not_fit_is_refused(nested, message):
    envs, *_ = showing(spaces.Dict(x=spaces.Discrete(3), y=spaces.Box(0, 1, (1,))))
    with pytest.raises(ValueError, match=message):
        envs.flatten(nested)
