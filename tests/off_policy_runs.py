"""Shortcuts for the tests of DQN, TD3, DDPG and SAC."""

from learners import algorithm_for

import puffer
from puffer.config.settings import Config

ENVS = {"dqn": "cartpole", "ddpg": "pendulum", "td3": "pendulum", "sac": "pendulum"}
LEARNERS = ["native", "torch"]
SMALL = {"minibatch_size": 20, "buffer_size": 2000, "threads": 1, "device": "cpu"}


def built(envs, algo, policy=None, **train):
    layer = {"train": SMALL | train, "policy": {"hidden_size": 16} | (policy or {})}
    return algorithm_for(envs, Config.defaults(algo).updated(layer))


def train(algo, env=None, policy=None, **settings):
    """Two updates, of 1,000 transitions and 5 gradient steps each, in one agent's env."""
    brief = {"total_timesteps": 2000, "train_freq": 25, "gradient_steps": 1, "learning_starts": 100}
    brief |= {
        "n_steps": 1,
        "anneal_lr": False,
        "normalize_observations": False,
    }  # whatever is tuned
    brief |= {"eval_episodes": 0, "out": False} | SMALL
    brief |= {} if isinstance(env, puffer.VecEnv) else {"num_envs": 8}
    policy = {"hidden_size": 16} | (policy or {}) if not callable(policy) else policy
    return puffer.train(env or ENVS[algo], algo=algo, policy=policy, **brief | settings)
