import numpy as np
import pytest
from playing import first_returns, make, moves

DT = 0.02
# What each motor adds to roll, pitch and yaw.
MIXER = np.array([[1, -1, -1, 1], [-1, -1, 1, 1], [1, -1, 1, -1]])


def autopilot(observations):
    way, velocity, up, spin = (observations[:, i : i + 3] for i in (0, 3, 6, 9))
    wanted = 9.8 * up + np.clip(4 * way - 3 * velocity, -5, 5)
    tilt = np.cross([0, 0, 1], wanted / np.linalg.norm(wanted, axis=1, keepdims=True))
    return wanted[:, 2:] / 9.8 - 1 + (tilt - 0.15 * spin) @ MIXER


def model(obs, action):
    """One step worked wholly in the drone's frame, with a rotation matrix."""
    way, velocity, up, spin = obs[:12].astype(float).reshape(4, 3)
    thrusts = 2.45 * (1 + np.clip(action, -1, 1))
    inertia = np.array([0.01, 0.01, 0.02])
    torque = [0.1, 0.1, 0.02] * (MIXER @ thrusts)
    spin = spin + DT * ((torque - np.cross(spin, inertia * spin)) / inertia - spin)
    half_turn = np.cross(np.eye(3), spin * DT / 2)
    back = np.linalg.solve(np.eye(3) + half_turn, np.eye(3) - half_turn)  # Cayley's transform
    way, velocity, up = back @ way, back @ velocity, back @ up
    velocity = velocity + DT * ([0, 0, thrusts.sum()] - 9.8 * up - 0.3 * velocity)
    return way - DT * velocity, np.r_[velocity, up, spin, obs[12] + DT * velocity @ up]


@pytest.mark.parametrize("pilot", [None, autopilot])
def test_flight_and_rewards_follow_a_python_model(pilot):
    events = 0
    for move in moves(make("drone", 4, waypoints=2), 300, pilot):
        way, rest = model(move.before, move.action)
        distance = np.linalg.norm(way)
        arrived, crashed = distance <= 0.3, rest[-1] <= 0 or distance > 10
        progress = np.linalg.norm(move.before[:3]) - distance
        assert np.allclose(move.after[3:13], rest, atol=1e-4)
        assert np.allclose(move.after[:3], way, atol=1e-4) != arrived
        assert move.after[13] == move.before[13] + arrived / 2
        assert move.reward == pytest.approx(progress / 2 + arrived - crashed, abs=1e-4)
        assert move.terminated == (crashed or move.after[13] == 1)
        events += arrived if pilot else crashed
    assert events >= 4


def test_it_hovers_with_every_motor_at_zero():
    envs = make("drone", radius=0.01)
    start = envs.observations.copy()
    for _ in range(100):
        envs.step(np.zeros((1, 4)))
    assert np.allclose(envs.observations, start, atol=1e-5)


def test_motors_past_full_are_clipped_and_climbing_away_ends_the_flight():
    full, past = (
        first_returns(make("drone", 4), lambda _, motor=motor: np.full((4, 4), motor))
        for motor in (1.0, 1e30)
    )
    assert (full == past).all()
    assert (full < -3).all()
