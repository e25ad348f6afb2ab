"""Envs and shortcuts for the torch learner's tests."""

import numpy as np
import torch
from gymnasium.spaces import Box, Discrete
from learners import algorithm_for

import puffer
from puffer.algorithms.ppo.common import Rates
from puffer.config.settings import Config

STILL = Rates(0.0, 0.2, 0.0)
MOVING = Rates(0.01, 0.2, 0.01)


class Chaos(puffer.PufferEnv):
    """Three agents whose observations, rewards, masks and flags are random, whatever they do."""

    single_observation_space = Box(-np.inf, np.inf, (3,), np.float32)
    num_agents = 3

    def __init__(self, action_space=None, masked=False, garbage=0.0, buf=None):
        self.single_action_space = Discrete(3) if action_space is None else action_space
        self.has_action_masks, self.garbage = masked, garbage
        super().__init__(buf)

    def reset(self, seed=None):
        self.rng = np.random.default_rng(seed)
        self.in_episode = np.zeros(3, bool)
        self.observe()
        return self.observations, []

    def step(self, actions):
        rng = self.rng
        if self.has_action_masks and isinstance(self.single_action_space, Discrete):
            was_legal = self.action_masks[np.arange(3), actions] | ~self.action_masks.any(axis=1)
            assert was_legal[self.masks].all()
        self.rewards[:] = rng.normal(size=3) * self.in_episode
        self.terminals[:], self.truncations[:] = (rng.random((2, 3)) < 0.1) & self.in_episode
        self.in_episode &= ~(self.terminals | self.truncations)
        self.final_observations[:] = rng.normal(size=(3, 3))
        self.observe()
        return self.observations, self.rewards, self.terminals, self.truncations, []

    def observe(self):
        self.masks[:] = self.rng.random(3) < 0.6
        self.in_episode |= self.masks
        self.observations[:] = np.where(
            self.masks[:, None], self.rng.normal(5, 2, (3, 3)), self.garbage
        )
        if self.has_action_masks:
            self.action_masks[:] = self.rng.random(self.action_masks.shape) < 0.6


def chaos(num_envs=4, batch_size=None, **env_kwargs):
    return puffer.make(
        Chaos, num_envs, backend="serial", batch_size=batch_size, env_kwargs=env_kwargs, copy=False
    )


def configured(policy=None, **train):
    small = {"learner": "torch", "device": "cpu", "threads": 1, "horizon": 8, "update_epochs": 1}
    return Config().updated(
        {"train": small | train, "policy": {"hidden_size": 16} | (policy or {})}
    )


def learner_for(envs, policy=None, module=None, **train):
    return algorithm_for(envs, configured(policy, **train), module)


def advance(learner, updates=1, rates=MOVING):
    for _ in range(updates):
        learner.collect()
        losses = learner.update(rates)
    return losses


def train_briefly(env, **settings):
    brief = {"total_timesteps": 64, "horizon": 8, "update_epochs": 1, "eval_episodes": 0}
    if not isinstance(env, puffer.VecEnv):
        brief |= {"num_envs": 4, "backend": "serial"}
    return puffer.train(env, **brief | {"threads": 1, "device": "cpu", "out": False} | settings)


def assert_same_tensors(first, second):
    assert first.keys() == second.keys()
    for name in first:
        np.testing.assert_array_equal(first[name], second[name], err_msg=name)


class Plain(torch.nn.Module):
    def __init__(self, shape, outputs):
        super().__init__()
        self.body = torch.nn.Sequential(torch.nn.Linear(shape[0], 8), torch.nn.Dropout())
        self.head, self.value = torch.nn.Linear(8, outputs), torch.nn.Linear(8, 1)
        self.unused = torch.nn.Parameter(torch.ones(()))

    def forward(self, obs):
        hidden = self.body(obs).tanh()
        return self.head(hidden), self.value(hidden)


class Remembering(Plain):
    state_size = 8

    def __init__(self, shape, outputs):
        super().__init__(shape, outputs)
        self.cell = torch.nn.GRUCell(8, 8)

    def forward(self, obs, state):
        state = self.cell(self.body(obs), state)
        return self.head(state), self.value(state), state
