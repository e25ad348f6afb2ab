"""Plays one policy against another in a two-player game."""

import numpy as np

from puffer.base import VecEnv
from puffer.training.learning.learner import not_finite
from puffer.training.policies.players import Cast, home_rows
from puffer.training.policies.policy import Policy
from puffer.training.scoring.results import Match


def play(
    sides: tuple[Policy, Policy],
    envs: VecEnv,
    games: int,
    deterministic: bool,
    seed: int,
    limit: int,
) -> tuple[Match, bool]:
    """The games as the first side saw them, and whether one outlasted `limit`.

    Each env plays a fixed number of games, so that short ones are not favoured.
    """
    count, batch = envs.num_envs, envs._batch
    cast = Cast(envs, sides)
    cast.seed(seed)
    quota = (games + np.arange(count)[::-1]) // count
    played, age = np.zeros(count, np.int64), np.full(count, -1)
    returns, moves = np.zeros(envs.num_agents), np.zeros(envs.num_agents, np.int64)
    finished, stopped = [], False
    envs.async_reset(seed)
    while (played < quota).any():
        rows = envs.recv()[5]
        members = rows[::2] // 2
        returns[rows] += batch.rewards[rows]
        age[members] += 1
        restarted = batch.env_resets[members] & (age[members] > 0)
        for env in members[restarted | (age[members] == limit)]:
            home = home_rows(env, played[env])
            for row in home, home ^ 1:
                if not np.isfinite(returns[row]):
                    raise not_finite(envs, "reward", int(row))
            if played[env] < quota[env]:
                finished.append((env, returns[home], returns[home ^ 1], moves[home]))
                stopped |= not batch.env_resets[env]
            played[env] = played[env] + 1 if batch.env_resets[env] else quota[env]
            returns[[home, home ^ 1]] = moves[[home, home ^ 1]] = age[env] = 0
        home = home_rows(members, played[members])
        cast.owners[home], cast.owners[home ^ 1] = 0, 1
        cast.forget(rows)
        moves[rows] += batch.masks[rows]
        if (played < quota).any():
            # float64, so that the envs refuse what is not a whole number instead of our rounding it
            actions = np.zeros((len(rows), *batch.spec.action_shape))
            cast.act(rows, actions, deterministic)
            envs.send(actions)
    finished.sort(key=lambda game: game[0])  # the same order however the envs were batched
    table = np.array(finished)
    return Match(table[:, 1], table[:, 3].astype(np.int64), table[:, 2]), stopped
