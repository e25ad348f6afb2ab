import numpy as np
import pytest
from gymnasium.spaces import Box

from puffer.core.batch import Spec, flat_action_space
from puffer.core.random_actions import random_actions

ROWS = 20_000


def spec_of(choices, low=(), high=()):
    return Spec(Box(0, 1), flat_action_space(choices, np.array(low), np.array(high)), choices)


def test_each_legal_choice_is_equally_likely_and_no_other_is_taken():
    legal = np.tile(np.array([1, 0, 1, 1, 0, 1], bool), (ROWS, 1))
    actions = random_actions(spec_of((4, 2)), ROWS, np.random.default_rng(0), legal)
    assert np.bincount(actions[:, 0]) / ROWS == pytest.approx([1 / 3, 0, 1 / 3, 1 / 3], abs=0.01)
    assert set(actions[:, 1]) == {1}


def test_a_row_with_no_legal_choice_gets_the_first():
    legal = np.zeros((2, 3), bool)
    assert random_actions(spec_of((3,)), 2, np.random.default_rng(0), legal).tolist() == [0, 0]


def test_continuous_values_fill_their_bounds_or_a_range_of_two():
    spec = spec_of((2,), [-3, -np.inf, 5, -np.inf], [1, np.inf, np.inf, -4])
    values = random_actions(spec, ROWS, np.random.default_rng(0))[:, 1:]
    assert values.min(axis=0) == pytest.approx([-3, -1, 5, -6], abs=0.01)
    assert values.max(axis=0) == pytest.approx([1, 1, 7, -4], abs=0.01)
