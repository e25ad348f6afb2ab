"""Plays one policy as every agent of an env."""

from typing import Any

import numpy as np

from puffer.base import VecEnv
from puffer.training.learning.learner import not_finite
from puffer.training.policies.players import act_on
from puffer.training.policies.policy import Policy
from puffer.training.scoring.results import Evaluation


def play(
    policy: Policy, envs: VecEnv, episodes: int, deterministic: bool, seed: Any, limit: int
) -> tuple[Evaluation, bool]:
    """Every life in the games played, and whether a game outlasted `limit`.

    Each env plays a fixed number of games, so that short ones are not favoured.
    """
    agents, batch = envs.agents_per_env, envs._batch
    games = -(-episodes // agents)
    games_left = (games + np.arange(envs.num_envs)[::-1]) // envs.num_envs
    age = np.full(envs.num_envs, -1)  # steps into the current game
    returns, lengths = np.zeros(envs.num_agents), np.zeros(envs.num_agents, np.int64)
    finished: list[tuple[int, float, int]] = []
    state = policy.initial_state(envs.num_agents)
    stopped = False
    if not deterministic:
        policy.seed(seed)
    envs.async_reset(seed)
    while True:
        rows = envs.recv()[5]
        members = rows[::agents] // agents
        returns[rows] += batch.rewards[rows]
        age[members] += 1
        restarted = batch.env_resets[members] & (age[members] > 0)
        overdue = ~restarted & (age[members] >= limit) & (games_left[members] > 0)
        ended = batch.terminals[rows] | batch.truncations[rows]
        if overdue.any():
            stopped = True
            ended |= overdue.repeat(agents) & (lengths[rows] > 0)
        for row in rows[ended]:
            if not np.isfinite(returns[row]):
                raise not_finite(envs, "reward", row)
            if games_left[row // agents] > 0:
                finished.append((row, returns[row], lengths[row]))
            returns[row] = lengths[row] = state[row] = 0
        games_left[members[restarted]] -= 1
        games_left[members[overdue]] = age[members[restarted]] = 0
        if games_left.max() <= 0:
            break
        live = batch.masks[rows]
        acting = rows[live]
        actions = np.zeros((len(rows), *batch.spec.action_shape), batch.spec.action_dtype)
        actions[live] = act_on(policy, batch, acting, state, deterministic)
        lengths[acting] += 1
        envs.send(actions)
    finished.sort(key=lambda life: life[0])  # the same order however the envs were batched
    columns = (np.array([life[column] for life in finished]) for column in (1, 2))
    return Evaluation(*columns), stopped
