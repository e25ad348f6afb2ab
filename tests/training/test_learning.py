"""`puffer.train` from end to end: tuned settings learn, and so does every kind of action."""

import subprocess
import sys

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces
from learners import weights_of

import puffer
from puffer.config.files import tuned

CLASSIC = ["cartpole", "pendulum", "acrobot", "mountain_car", "mountain_car_continuous"]
# connect4 takes half a minute to reach its target, so test_self_play.py trains it more briefly.
GAMES = [name for name in puffer.ocean.names() if name not in (*CLASSIC, "connect4")]
LONG = ("mountain_car", "breakout", "g2048", "battle", "craft", "go", "tetris", "kitchen")


def marked(names):
    return [pytest.param(one, marks=[pytest.mark.exhaustive] * (one in LONG)) for one in names]


@pytest.fixture(autouse=True)
def elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def require_target(name, score_of, needed, seeds):
    """`needed` of the `seeds` must reach the env's target. No more are trained than it takes.

    A run's bytes differ between instruction sets, so one unlucky seed must not fail a test.
    """
    target, reached, missed = tuned(name).info.target_return, 0, {}
    for seed in range(seeds):
        if (score := score_of(seed)) >= target:
            reached += 1
        else:
            missed[seed] = score
        assert len(missed) <= seeds - needed, f"{name}'s target is {target}; by seed: {missed}"
        if reached == needed:
            return


@pytest.mark.parametrize("name", marked(CLASSIC))
def test_four_seeds_of_five_reach_the_target_in_gymnasiums_own_env(name):
    twin = tuned(name).info.gymnasium_id
    episodes = 100 if name == "pendulum" else 40  # its return depends mostly on how it starts

    def score_of(seed):
        policy = puffer.load(puffer.train(name, seed=seed, threads=1, eval_episodes=0).checkpoint)
        return puffer.evaluate(
            policy, twin, episodes, seed=1000 + seed, backend="serial"
        ).mean_return

    require_target(name, score_of, 4, 5)


@pytest.mark.parametrize("name", marked(GAMES))
@pytest.mark.timeout(900)
def test_two_seeds_of_three_reach_a_games_target(name):
    def score_of(seed):
        return puffer.train(name, seed=seed, threads=1).eval_return

    require_target(name, score_of, 2, 3)


class Copy(gymnasium.Env):
    """Pays for repeating a cue in each part of a nested action. Observations are near 1,000."""

    observation_space = spaces.Dict(
        level=spaces.Box(900, 1100, (1,), np.float64), sign=spaces.Discrete(2)
    )
    action_space = spaces.Dict(
        level=spaces.Box(990, 1010, (1,)), signs=spaces.MultiDiscrete([2, 3], start=[0, -1])
    )

    def reset(self, seed=None, options=None):
        super().reset(seed=seed)
        self.cue = {
            "level": self.np_random.uniform(995, 1005, 1),
            "sign": self.np_random.integers(2),
        }
        return self.cue, {}

    def step(self, action):
        assert self.action_space.contains(action)
        matches = np.sum(action["signs"] == [self.cue["sign"], -self.cue["sign"]])
        return (
            self.cue,
            matches - abs(action["level"][0] - self.cue["level"][0]) / 5,
            True,
            False,
            {},
        )


@pytest.mark.parametrize("vec", [{"backend": "serial"}, {"num_workers": 2, "batch_size": 4}])
def test_mixed_actions_and_nested_observations_are_learned(vec):
    run = puffer.train(
        Copy, num_envs=8, horizon=64, total_timesteps=8000, learning_rate=0.003, **vec
    )
    assert run.eval_return > 1.85


def test_a_checkpoint_acts_the_same_in_a_new_process_without_torch():
    run = puffer.train("pendulum", total_timesteps=20_000, eval_episodes=0)
    obs = np.random.default_rng(0).normal(size=(5, 3)).tolist()
    script = (
        f"import puffer, sys; print(puffer.load('latest').act({obs}, deterministic=True).tolist());"
        "assert 'torch' not in sys.modules"
    )
    said = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, check=True
    )
    assert said.stdout.strip() == str(run.policy.act(obs, deterministic=True).tolist())


def test_a_nan_reward_stops_the_run_and_spares_the_last_checkpoint():
    class Sours(gymnasium.Wrapper):
        steps = 0

        def step(self, action):
            obs, reward, *rest = self.env.step(action)
            self.steps += 1
            return obs, np.nan if self.steps > 40 else reward, *rest

    with pytest.raises(puffer.EnvError, match=r"env 0 .*(NaN|nan)"):
        puffer.train(
            lambda: Sours(gymnasium.make("CartPole-v1")),
            num_envs=2,
            horizon=16,
            checkpoint_interval=1,
            out="run",
        )
    assert all(np.isfinite(weight).all() for weight in weights_of(puffer.load("run")).values())


def test_made_envs_are_used_and_left_open():
    with puffer.make("cartpole", 100, env_kwargs={"max_steps": 7}) as envs:
        run = puffer.train(envs, horizon=10, total_timesteps=1500)
        assert (run.steps, run.eval_return) == (2000, 7)
        envs.reset()
        with pytest.raises(TypeError, match="num_envs cannot apply"):
            puffer.train(envs, num_envs=5)
