import numpy as np
import pytest
from bench.fixed_cycles import best_fixed_cycle
from playing import make

UP_AND_DOWN, LEFT_AND_RIGHT = 0, 1


def roads(observations):
    """By crossing and direction: 16 cells, the queue outside, and the cars just beyond."""
    return observations[:, :72].reshape(-1, 4, 18).astype(int)


def lone_car(direction, street, **params):
    """A town that just one car has entered."""
    demand = np.zeros((1, 4, params.get("size", 4)))
    demand[0, direction, street] = 0.2
    envs = make("traffic", demand=demand, seed=1, **params)
    while not roads(envs.observations).any():
        envs.step([direction % 2] * envs.num_agents)
    envs.set_attr("load", 0)
    assert roads(envs.observations).sum() == 1
    return envs


def position(envs):
    return tuple(np.argwhere(roads(envs.observations)[..., :16]).ravel().tolist())


@pytest.mark.parametrize("load", [0.5, 5])
@pytest.mark.parametrize("size", [1, 3])
def test_cars_are_conserved(size, load):
    envs, rng = make("traffic", 60, size=size, load=load, turning=0.6), np.random.default_rng(0)
    envs.set_attr_each("max_steps", range(5, 305, 5))
    for _ in range(300):
        envs.step((rng.random(envs.num_agents) < 0.1) ^ envs.observations[:, -3].astype(bool))
    metrics = envs.episode_metrics
    assert metrics["left"][-1] > 10
    np.testing.assert_array_equal(metrics["arrived"], metrics["left"] + metrics["remaining"])
    paid = -100 * envs.episode_returns.reshape(60, -1).sum(1)
    np.testing.assert_allclose(paid, metrics["waiting"] * metrics["arrived"], rtol=1e-4)
    if load < 1:  # or the queues outside are longer than an observation tells
        shown = roads(envs.final_observations)[..., :17].reshape(60, -1).sum(1)
        np.testing.assert_array_equal(shown, metrics["remaining"])


@pytest.mark.parametrize(
    ("direction", "crossings"),
    list(enumerate([(13, 9, 5, 1), (4, 5, 6, 7), (1, 5, 9, 13), (7, 6, 5, 4)])),
)
def test_a_car_drives_a_cell_a_step_through_green_lights(direction, crossings):
    envs = lone_car(direction, 1, turning=0, clearance=0)
    for crossing in crossings:
        for cell in range(16):
            assert position(envs) == (crossing, direction, cell)
            assert not envs.step([direction % 2] * 16)[1].any()
    assert position(envs) == ()


def test_a_car_waits_at_a_red_light_and_through_the_clearance():
    envs = lone_car(0, 0, size=1)
    rewards = [envs.step([LEFT_AND_RIGHT])[1][0] for _ in range(20)]
    assert rewards == pytest.approx([0] * 15 + [-0.01] * 5)
    rewards = [envs.step([action])[1][0] for action in (UP_AND_DOWN, 1, 1, UP_AND_DOWN)]
    assert rewards == pytest.approx([-0.01] * 3 + [0]) and position(envs) == ()


def test_cars_turn_each_way_as_often_as_asked():
    demand = np.zeros((1, 4, 3))
    demand[0, 1, 1] = 0.2
    envs, entered = make("traffic", 64, size=3, demand=demand, turning=0.4), np.zeros(3)
    for _ in range(200):  # a first cell that fills has just been entered
        before = roads(envs.observations)[..., 0]
        after = roads(envs.step([0, 0, 0, 1, 1, 1, 0, 0, 0] * 64)[0])[..., 0]
        entered += (after > before).reshape(64, 9, 4)[:, [0, 4, 6], [0, 1, 2]].sum(0)
    assert entered / entered.sum() == pytest.approx([0.2, 0.6, 0.2], abs=0.03)


def test_arrivals_follow_the_demand_period_by_period():
    demand = np.array([0.1, 0, 0.4])[:, None, None] * np.ones((4, 4))
    envs = make("traffic", 400, demand=demand, period=10)
    envs.set_attr_each("max_steps", [10, 20, 30, 40] * 100)
    arrived = []
    for step in range(1, 41):
        envs.step(np.zeros(envs.num_agents, int))
        if step % 10 == 0:
            arrived.append(envs.episode_metrics["arrived"][step // 10 - 1 :: 4].mean())
    assert arrived == pytest.approx([16, 16, 80, 96], rel=0.08)


@pytest.mark.no_sanitizer
def test_serving_the_cars_that_are_near_beats_fixed_cycles():
    envs = make("traffic", 16)
    for _ in range(500):
        near = roads(envs.observations)[..., 12:16].sum(2).reshape(-1, 2, 2).sum(1)
        green = envs.observations[:, -3].astype(int)
        served, held = near[np.arange(len(near)), green], near[np.arange(len(near)), 1 - green]
        envs.step(green ^ ((served == 0) & (held > 0)))
    assert envs.episode_metrics["waiting"].mean() < 0.8 * best_fixed_cycle(60)
