"""The five classic envs beside Gymnasium's own, one step at a time from shared states."""

import gymnasium
import numpy as np
import pytest

import puffer
from puffer.core.vec_env import engine_of

PI = np.pi
# name: (Gymnasium's id, the largest magnitude of each field of a state to try, tolerance).
# The tolerance, both absolute and relative, is float32 rounding over one step. Acrobot's is wider
# as its Runge-Kutta step amplifies rounding at high speeds.
TWINS = {
    "cartpole": ("CartPole-v1", [2.45, 3, 0.22, 3], 2e-6),
    "pendulum": ("Pendulum-v1", [PI, 8], 2e-6),
    "acrobot": ("Acrobot-v1", [PI, PI, 4 * PI, 9 * PI], 1e-3),
    "mountain_car": ("MountainCar-v0", [1.2, 0.07], 2e-6),
    "mountain_car_continuous": ("MountainCarContinuous-v0", [1.2, 0.07], 2e-6),
}
LANES = 64
each_twin = pytest.mark.parametrize("name", TWINS)


def states_of(envs, name):
    """A writable view of one tile's states, a row an env."""
    fields = len(TWINS[name][1])
    return engine_of(envs).state.view(np.float32)[: fields * LANES].reshape(fields, LANES).T


def step_both(name, envs, twin, rng, tolerance):
    """Step our envs, and Gymnasium's from each of their states. Return how many terminated."""
    before = states_of(envs, name).astype(np.float64)
    if isinstance(twin.action_space, gymnasium.spaces.Discrete):
        actions = rng.integers(twin.action_space.n, size=LANES)
    else:
        actions = (rng.uniform(-1.5, 1.5, (LANES, 1)) * twin.action_space.high).astype(np.float32)
    observations, rewards, terminals, truncations, _ = envs.step(actions)
    ours = np.where((terminals | truncations)[:, None], envs.final_observations, observations)
    theirs = []
    for state, action in zip(before, actions, strict=True):
        twin.state, twin.steps_beyond_terminated = state, None
        theirs.append(twin.step(action)[:3])
    expected, expected_rewards, expected_terminals = map(np.array, zip(*theirs, strict=True))
    np.testing.assert_allclose(ours, expected, rtol=tolerance, atol=tolerance)
    np.testing.assert_allclose(rewards, expected_rewards, rtol=2e-6, atol=2e-6)
    np.testing.assert_array_equal(terminals, expected_terminals)
    return terminals.sum()


@each_twin
def test_steps_match_from_states_all_over_the_space(name):
    gym_id, magnitudes, tolerance = TWINS[name]
    envs, twin = puffer.make(name, LANES), gymnasium.make(gym_id).unwrapped
    envs.reset(seed=0)
    rng, terminated = np.random.default_rng(0), 0
    for _ in range(30):
        states = rng.uniform(-1, 1, (LANES, len(magnitudes))) * magnitudes
        if name.startswith("mountain_car"):
            states[:, 0] = np.minimum(states[:, 0] * 1.1, 0.6).clip(-1.2)  # often at a wall
        states_of(envs, name)[:] = states
        terminated += step_both(name, envs, twin, rng, tolerance)
    assert (terminated > 20) == (name != "pendulum")


@each_twin
def test_steps_match_closely_along_episodes(name):
    envs, twin = puffer.make(name, LANES), gymnasium.make(TWINS[name][0]).unwrapped
    envs.reset(seed=0)
    rng = np.random.default_rng(0)
    for _ in range(40):
        step_both(name, envs, twin, rng, 2e-6)


@each_twin
def test_spaces_and_step_limit_are_gymnasiums(name):
    envs, twin = puffer.make(name), gymnasium.make(TWINS[name][0])
    assert envs.single_observation_space == twin.observation_space
    assert envs.single_action_space == twin.action_space
    assert envs.get_attr("max_steps") == [twin.spec.max_episode_steps]


@each_twin
def test_starts_are_distributed_as_gymnasiums(name):
    twin = gymnasium.make(TWINS[name][0]).unwrapped
    twin.reset(seed=0)
    theirs = np.array([twin.reset()[0] for _ in range(4000)])
    ours, _ = puffer.make(name, 4000).reset(seed=0)
    spread = np.ptp(theirs, axis=0)
    for levels, allowed in (([0, 1], 0.005), ([0.1, 0.5, 0.9], 0.08)):
        gap = np.quantile(ours, levels, axis=0) - np.quantile(theirs, levels, axis=0)
        assert (np.abs(gap) <= allowed * spread).all()


@pytest.mark.parametrize(
    ("name", "ours", "theirs"),
    [
        (
            "cartpole",
            {"gravity": 3, "cart_mass": 2, "pole_mass": 0.5, "half_length": 0.8, "force": 7},
            {
                "gravity": 3,
                "masspole": 0.5,
                "total_mass": 2.5,
                "length": 0.8,
                "polemass_length": 0.4,
                "force_mag": 7,
            },
        ),
        ("pendulum", {"gravity": 4, "mass": 2, "length": 0.7}, {"g": 4, "m": 2, "l": 0.7}),
        ("acrobot", {"torque": 2}, {"AVAIL_TORQUE": [-2.0, 0.0, 2.0]}),
        ("mountain_car", {"gravity": 0.004, "force": 0.002}, {"gravity": 0.004, "force": 0.002}),
        ("mountain_car_continuous", {"force": 0.003}, {"power": 0.003}),
    ],
)
def test_parameters_mean_what_gymnasiums_do(name, ours, theirs):
    envs = puffer.make(name, LANES, env_kwargs=ours)
    twin = gymnasium.make(TWINS[name][0]).unwrapped
    vars(twin).update(theirs)
    envs.reset(seed=0)
    rng = np.random.default_rng(0)
    for _ in range(10):
        step_both(name, envs, twin, rng, 2e-6)
