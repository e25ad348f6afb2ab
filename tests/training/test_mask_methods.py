"""Policies and runs on an env whose masks come from an `action_masks` method."""

import gymnasium
import numpy as np
import pytest
from small_runs import train

import puffer


class Doors(gymnasium.Env):
    """The door that pays is ruled out, but opens all the same."""

    observation_space = gymnasium.spaces.Box(0, 1, (1,))
    action_space = gymnasium.spaces.Discrete(2)

    def reset(self, **kwargs):
        return np.ones(1, np.float32), {}

    def step(self, action):
        return np.ones(1, np.float32), float(action), True, False, {}

    def action_masks(self):
        return [True, False]


def test_a_policy_that_was_trained_without_them_keeps_its_score_until_asked(tmp_path, capsys):
    run = train(Doors, tmp_path, 20, backend="serial", action_masks=False, learning_rate=0.01)
    assert puffer.evaluate(run.folder, Doors, 2, backend="serial").mean_return == 1
    assert "plays without them" in capsys.readouterr().err
    asked = puffer.evaluate(run.folder, Doors, 2, backend="serial", action_masks=True)
    assert asked.mean_return == 0


def test_a_resumed_run_takes_them_up_and_says_so(tmp_path, capsys):
    run = train(Doors, tmp_path, backend="serial", action_masks=False)
    resumed = puffer.train(Doors, resume=run.folder, total_timesteps=512, eval_episodes=2)
    assert "continues with the env's action_masks()" in capsys.readouterr().err
    assert resumed.eval_return == 0


@pytest.mark.parametrize("frames", [1, 2])
def test_a_policy_that_was_trained_with_them_acts_without_them_but_warns(tmp_path, frames):
    run = train(Doors, tmp_path, backend="serial", policy={"frame_stack": frames})
    policy, rows = puffer.load(run.folder), np.ones((3, 1), np.float32)
    with pytest.warns(UserWarning, match="pass action_masks"):
        assert policy.act(rows, state=policy.initial_state(3)).shape == (3,)
