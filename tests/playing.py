"""Plays Ocean envs and hands a test one transition at a time."""

from typing import Any, NamedTuple

import numpy as np

import puffer


class Move(NamedTuple):
    before: np.ndarray
    action: Any
    reward: float
    after: np.ndarray  # the final observation, if the episode ended
    terminated: bool
    legal: np.ndarray | None


def make(name, num_envs=1, seed=0, **params):
    envs = puffer.make(name, num_envs, env_kwargs=params, threads=1)
    envs.reset(seed=seed)
    return envs


def at_random(envs, seed=0):
    """A policy that ignores action masks."""
    envs.action_space.seed(seed)
    return lambda observations: envs.action_space.sample()


def last_observations(envs):
    """The observations that the last step led to, before any reset."""
    ended = envs.terminals | envs.truncations
    result = envs.observations.copy()
    result[ended] = envs.final_observations[ended]
    return result


def moves(envs, steps, policy=None):
    policy = policy or at_random(envs)
    for _ in range(steps):
        before = envs.observations.copy()
        legal = [None] * len(before) if envs.action_masks is None else envs.action_masks.copy()
        actions = policy(before)
        _, rewards, terminals, _, _ = envs.step(actions)
        yield from map(Move, before, actions, rewards, last_observations(envs), terminals, legal)


def first_returns(envs, policy):
    """The return of each row's first episode."""
    returns = np.full(envs.num_agents, np.nan)
    while np.isnan(returns).any():
        envs.step(policy(envs.observations))
        ended = (envs.terminals | envs.truncations) & np.isnan(returns)
        returns[ended] = envs.episode_returns[ended]
    return returns
