"""Continuous actions reach all of their range and never leave it, or the user is told."""

from functools import partial

import gymnasium
import numpy as np
import pytest
from gymnasium.spaces import Box, Dict, Discrete, Tuple
from pettingzoo import ParallelEnv
from small_runs import train

import puffer

OBS = np.zeros(1, np.float32)
NOISY = {"backend": "serial", "policy": {"initial_log_std": 1.0}}


class Dial(gymnasium.Env):
    """Refuses an action that is out of bounds. It pays for being near `goal`."""

    observation_space = Box(-1, 1, (1,))

    def __init__(self, space, goal=None):
        self.action_space, self.goal = space, goal

    def reset(self, *, seed=None, options=None):
        return OBS, {}

    def step(self, action):
        assert action in self.action_space, action
        reward = 0.0 if self.goal is None else -abs(float(action[0]) / self.goal - 1)
        return OBS, reward, True, False, {}


class Pair(ParallelEnv):
    possible_agents = ("fine", "coarse")

    def observation_space(self, agent):
        return Dial.observation_space

    def action_space(self, agent):
        return Box(0.1, 0.2, (1,), np.float64) if agent == "fine" else Box(-5, 5, (2,))

    def reset(self, seed=None, options=None):
        self.agents = list(self.possible_agents)
        return dict.fromkeys(self.agents, OBS), {agent: {} for agent in self.agents}

    def step(self, actions):
        assert all(action in self.action_space(agent) for agent, action in actions.items())
        self.agents = []
        return tuple(dict.fromkeys(actions, value) for value in (OBS, 0.0, True, False, {}))


def act(policy):
    return policy.act(OBS[None], deterministic=True).item()


@pytest.mark.parametrize("learner", ["native", "torch"])
@pytest.mark.parametrize(
    "env",
    [
        partial(Dial, Tuple([Discrete(2), Box(-0.3, 0.3, (2,), np.float64)])),
        partial(Dial, Dict(a=Box(np.array([0.1, -0.7]), np.array([0.1, 0.1]), dtype=np.float64))),
        partial(Dial, Box(np.array([0.1, 1e9 + 1]), np.array([0.1, 1e9 + 2]), dtype=np.float64)),
        Pair,
    ],
    ids=["nested", "nested and equal", "finer than float32", "by agent"],
)
def test_actions_are_within_the_envs_own_bounds(env, learner):
    run = train(env, learner=learner, updates=1, **NOISY)
    puffer.evaluate(run.policy, env, 32, deterministic=False, backend="serial")


def test_other_bounds_are_kept_to_and_noted_once(capsys):
    narrow = partial(Dial, Box(0, 1))
    train(partial(Dial, Box(0, 90)), eval_env=narrow, eval_interval=1, eval_episodes=1, **NOISY)
    assert capsys.readouterr().err.count("from 0 to 90, but its bounds") == 1


def test_a_resumed_policy_keeps_its_units_on_other_bounds(tmp_path, capsys):
    train(partial(Dial, Box(0, 90)), tmp_path, **NOISY)
    for steps, high, wanted in (320, 900, 45), (384, 30, 30):
        run = puffer.train(partial(Dial, Box(0, high)), resume=tmp_path, total_timesteps=steps)
        assert act(run.policy) == act(puffer.load(tmp_path)) == pytest.approx(wanted, abs=3)
        assert f"are 0 and {high}" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("box", "first", "told"),
    [
        (Box(2e12, 8e12), 5e12, None),
        (Box(-1e9, 1e9), 0, "taken for no bound"),
        (Box(0, 8e12), 0, "taken for no bound"),
        (Box(1, 1e12), 1, "taken for no bound"),
        (Box(-1e20, 1e20), 0, "taken for no bound"),
        (Box(1e9, np.inf), 1e9, "too coarse"),
        (Box(0, np.finfo(np.float32).max), 0, None),
        (Box(-np.inf, np.inf), 0, None),
        (Box(2, 2), 2, None),
    ],
)
def test_a_range_is_scaled_unless_it_stands_for_none(capsys, box, first, told):
    policy = train(partial(Dial, box), updates=1, backend="serial").policy
    assert act(policy) == pytest.approx(first, rel=0.1, abs=0.1)
    said = capsys.readouterr().err
    assert told in said if told else not said


@pytest.mark.parametrize(("high", "is_told"), [(40, False), (4000, True)])
def test_using_a_small_part_of_a_wide_range_is_noted(capsys, high, is_told):
    train(partial(Dial, Box(0, high), 20), updates=160, backend="serial")
    assert ("narrow the action space" in capsys.readouterr().err) == is_told


def test_an_action_may_rest_at_zero_if_another_uses_the_same_range(capsys):
    train(partial(Dial, Box(-10, 10, (8,)), 7), updates=160, backend="serial")
    assert not capsys.readouterr().err
