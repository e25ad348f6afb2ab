import numpy as np
from gymnasium.spaces import Box

from puffer.core.batch import Spec, flat_action_space
from puffer.policy.row_draws import RowDraws

SPEC = Spec(Box(0, 1, (1,)), flat_action_space((3,), np.zeros(1), np.ones(1)), (3,))


def steps(rows, all_rows, count, first=0):
    draws, seen = RowDraws(SPEC, rows, all_rows), []
    draws.position = (7, 1), first
    for _ in range(count):
        draws.advance()
        own = draws.of(np.arange(len(rows)))
        seen.append(
            np.hstack([own.gumbel((len(rows), 3)), own.standard_normal((len(rows), 1), float)])
        )
    return np.array(seen)


def test_a_rows_numbers_follow_from_the_key_the_step_and_the_row():
    whole = steps(range(10), 10, 6)
    np.testing.assert_array_equal(steps(range(4, 9), 10, 4, first=2), whole[2:, 4:9])
    assert len(np.unique(whole)) == whole.size


def test_they_have_their_distributions():
    *gumbels, normals = steps(range(2000), 2000, 20).reshape(-1, 4).T
    np.testing.assert_allclose([normals.mean(), normals.std()], [0, 1], atol=0.02)
    chosen = (np.array(gumbels).T + np.log([0.2, 0.3, 0.5])).argmax(axis=1)
    np.testing.assert_allclose(np.bincount(chosen) / len(chosen), [0.2, 0.3, 0.5], atol=0.01)
