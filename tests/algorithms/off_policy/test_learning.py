"""That each algorithm learns, on each kind of policy and env."""

import gymnasium
import numpy as np
import pytest
import torch
from goal_envs import BitFlipping
from gymnasium.spaces import Box, Discrete
from off_policy_runs import LEARNERS, train

import puffer

pytestmark = pytest.mark.no_sanitizer


@pytest.mark.parametrize(
    ("algo", "env", "least"),
    [
        ("dqn", "cartpole", 200),
        ("a2c", "cartpole", 200),
        ("ddpg", "pendulum", -300),
        ("td3", "pendulum", -300),
        ("sac", "pendulum", -300),
    ],
)
def test_the_tuned_settings_learn(algo, env, least):
    run = puffer.train(env, algo=algo, out=False, threads=1)
    assert run.eval_return > least and (run.algo, run.learner) == (algo, "native")


def test_only_hindsight_learns_to_flip_bits():
    rates = []
    for her in (True, False):
        settings = {"total_timesteps": 30_000, "buffer_size": 30_000, "train_freq": 1, "gamma": 0.9}
        settings |= {"learning_rate": 0.003, "minibatch_size": 64, "target_update_interval": 200}
        env = {"env_kwargs": {"bits": 12}, "compile": False, "backend": "serial"}
        run = train("dqn", BitFlipping, {"hidden_size": 64}, her=her, **settings | env)
        rates.append(puffer.evaluate(run.policy, BitFlipping, **env).success_rate)
    assert rates[0] > 0.8 and rates[1] < 0.2


class Lamp(gymnasium.Env):
    """A picture is bright on its left or on its right, and the action must say which."""

    observation_space = Box(0, 255, (32, 32), np.uint8)

    def __init__(self, is_discrete):
        self.action_space = Discrete(2) if is_discrete else Box(0, 1, (1,))

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.side, self.picture = self.np_random.integers(2), np.zeros((32, 32), np.uint8)
        self.picture[:, 16 * self.side :][:, :16] = 255
        return self.picture, {}

    def step(self, action):
        return self.picture, 1 - abs(float(np.sum(action)) - self.side), True, False, {}


class Flat(torch.nn.Module):
    def __init__(self, shape, outputs):
        super().__init__()
        self.head = torch.nn.Linear(shape[0] * shape[1], outputs)

    def forward(self, obs):
        return self.head(obs.flatten(1) / 8)


@pytest.mark.parametrize(
    ("algo", "policy"), [("dqn", None), ("td3", Flat), ("dqn", Flat), ("sac", Flat)]
)
def test_torch_learns_from_images_and_its_policy_loads(algo, policy, tmp_path):
    env = {"env_kwargs": {"is_discrete": algo == "dqn"}, "compile": False, "backend": "serial"}
    settings = {"total_timesteps": 800, "train_freq": 1, "learning_rate": 0.002, "out": tmp_path}
    settings |= {"sac": {"ent_coef": 0.02}, "td3": {"policy_delay": 4, "num_envs": 4}}.get(algo, {})
    assert train(algo, Lamp, policy, **settings | env).learner == "torch"
    loaded = puffer.load(tmp_path, policy=policy)
    assert puffer.evaluate(loaded, Lamp, 20, **env).mean_return > 0.85


@pytest.mark.parametrize("learner", LEARNERS)
def test_a2c_takes_one_step_along_the_plain_policy_gradient(learner):
    seen = []
    settings = {"horizon": 4, "total_timesteps": 96, "num_envs": 8, "callbacks": seen.append}
    run = puffer.train(
        "cartpole", algo="a2c", learner=learner, out=False, eval_episodes=0, **settings
    )
    assert run.gradient_steps == len(seen) == 3
    assert all(abs(one.losses.approx_kl) < 1e-6 and not one.losses.clip_fraction for one in seen)
    assert seen[0].losses.policy_loss < -0.1  # standardised advantages would average 0


def test_dqn_learns_a_game_by_self_play_with_masks():
    settings = {"total_timesteps": 60_000, "train_freq": 1, "num_envs": 16, "minibatch_size": 64}
    settings |= {"learning_rate": 0.002, "target_update_interval": 1000, "pool_interval": 5}
    run = train(
        "dqn", "connect4", {"hidden_size": 32}, buffer_size=60_000, eval_episodes=200, **settings
    )
    assert run.eval_return > 0.5  # against random play
