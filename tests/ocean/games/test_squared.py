import numpy as np
from playing import make, moves

AGENT, TARGET = 0, 2
STEPS = [(-1, 0), (0, 1), (1, 0), (0, -1)]


def find(grid, thing):
    (place,) = np.argwhere(grid == thing)
    return tuple(place)


def test_the_agent_walks_falls_and_arrives_by_the_rules():
    rewards = set()
    for move in moves(make("squared", 32), 100):
        start, target = find(move.before, AGENT), find(move.before, TARGET)
        end = tuple(np.add(start, STEPS[move.action]))
        fell = min(end) < 0 or max(end) > 10
        expected = np.ones((11, 11))
        expected[target] = TARGET
        expected[start if fell else end] = AGENT
        assert (move.after == expected).all()
        assert move.reward == (-1 if fell else end == target)
        assert move.terminated == (fell or end == target)
        rewards.add(move.reward)
    assert rewards == {-1, 0, 1}


def test_agent_and_target_start_apart_and_on_any_cell():
    grids = make("squared", 4000).observations
    for thing in (AGENT, TARGET):
        assert ((grids == thing).sum((1, 2)) == 1).all()
        assert (grids == thing).any(0).all()
