from collections import Counter

import numpy as np
import pytest
from playing import make, moves

STEPS = [(0, -1), (1, 0), (0, 1), (-1, 0)]
LIFT = 4
FETCHING, DELIVERING, RETURNING = range(3)


def job(obs):
    return obs[5:8].argmax()


def views(obs):
    """What the robot cannot pass, and the robots, as [y, x] with itself at [2, 2]."""
    return obs[8:].reshape(2, 5, 5)


def way(obs, floor):
    return np.rint(obs[:2] * floor).astype(int)


def driver(seed=0):
    """Heads for the goal, and often wanders, which gets it round racks."""
    rng = np.random.default_rng(seed)

    def act(observations):
        x, y = observations[:, 2], observations[:, 3]
        scores = np.stack([-y, x, y, -x], 1) + rng.gumbel(size=(len(x), 4)) * 0.6
        lifts = (observations[:, 4] == 1) | (rng.random(len(x)) < 0.05)
        return np.where(lifts, LIFT, scores.argmax(1))

    return act


def test_a_lone_robot_fetches_delivers_and_returns_by_the_rules():
    # One rack, at x 2 to 3 and y 2 to 5, on a floor of 6 x 9 with its station at (2, 8).
    floor, station = np.array([6, 9]), (2, 8)
    rack = {(x, y) for x in (2, 3) for y in range(2, 6)}
    envs = make("warehouse", agents=1, columns=1, max_steps=10_000)
    for action in [0] * 9 + [3] * 6:
        envs.step([action])
    at, home, paid = (0, 0), None, Counter()

    def solid(place, loaded):
        inside = place[0] in range(6) and place[1] in range(9)
        return not inside or (loaded and place in rack - {home})

    for move in moves(envs, 1500, driver()):
        doing, goal, reward = job(move.before), tuple(at + way(move.before, floor)), 0
        assert goal in [rack, {station}, {home}][doing]
        if move.action != LIFT:
            to = tuple(np.add(at, STEPS[move.action]))
            at = at if solid(to, doing != FETCHING) else to
            if doing == DELIVERING and at == station:
                doing, reward = RETURNING, 1
        elif at == goal:
            doing, reward, home = (doing + 1) % 3, 0.25, at
        assert (job(move.after), move.reward) == (doing, reward)
        if not reward:
            assert tuple(at + way(move.after, floor)) == goal
        near = range(-2, 3)
        blocked = [[solid((at[0] + x, at[1] + y), doing != FETCHING) for x in near] for y in near]
        assert views(move.after)[0].tolist() == blocked
        paid[doing] += reward > 0
    assert min(paid[doing] for doing in range(3)) >= 5


def test_a_robot_that_drives_into_another_pays_and_stays():
    envs, rng, collisions = make("warehouse", agents=4, columns=1), np.random.default_rng(0), 0
    for _ in range(499):
        direction = rng.integers(4)
        x, y = STEPS[direction]
        before = views(envs.observations[0])[1].copy()
        observations, rewards, *_ = envs.step([direction, LIFT, LIFT, LIFT])  # the others wait
        collides = before[2 + y, 2 + x] == 1
        assert rewards[0] == pytest.approx(-0.01 * collides)
        if collides:
            assert (views(observations[0])[1] == before).all()
        collisions += collides
    assert collisions >= 3


def test_robots_never_share_a_cell_and_each_delivery_follows_a_lift():
    # Robots that had shared a cell would rub out each other's mark on leaving it.
    envs, deliveries = make("warehouse", 2, agents=12, columns=2), 0
    for move in moves(envs, 400, driver()):
        assert views(move.after)[1, 2, 2] == 1
        advanced = (job(move.after) - job(move.before)) % 3
        assert advanced == (move.reward > 0)
        assert (move.reward == 1) == (advanced and job(move.before) == DELIVERING)
        deliveries += move.reward == 1
    assert deliveries >= 10


@pytest.mark.parametrize(("agents", "columns"), [(1, 256), (1024, 1), (1024, 256)])
def test_the_most_lopsided_floors_run(agents, columns):
    envs, act = make("warehouse", agents=agents, columns=columns), driver()
    for _ in range(30):
        observations = envs.step(act(envs.observations))[0]
    assert envs.observation_space.contains(observations)
