"""Trains each game with its shipped settings, and measures what the game is about: wins, bricks...

Run `python bench/games.py`, or name the games. A game counts as learned when 4 of 5 seeds reach
its goal within its time. Scores come from deterministic play, on envs that training never saw.
"""

import argparse
import tempfile
import time
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

import puffer
from puffer.ocean.trial import random_actions
from puffer.training.scoring.evaluation import SEED

ROWS = 512


class Play(NamedTuple):
    """One whole episode of each env. Every array but `returns` has an entry a row."""

    last_rewards: np.ndarray
    last_observations: np.ndarray
    prizes: np.ndarray  # steps that paid exactly 1: a snake's food, a robot's deliveries
    returns: np.ndarray  # one a life


class Goal(NamedTuple):
    what: str
    score: Callable[[Play], np.ndarray]
    needed: float
    seconds: float
    against_random: bool = False


GOALS = {
    "pong": Goal("games won", lambda play: play.returns > 0, 0.95, 10),
    "breakout": Goal("wall cleared", lambda play: 1 - play.last_observations[:, 9], 0.9, 120),
    "squared": Goal("targets reached", lambda play: play.last_rewards == 1, 0.95, 10),
    "tmaze": Goal("correct turns", lambda play: play.last_rewards == 1, 0.95, 60),
    "drone": Goal("waypoints reached", lambda play: play.last_observations[:, 13], 0.9, 60),
    "g2048": Goal(
        "games with 1024", lambda play: play.last_observations.max((1, 2, 3)) >= 10, 0.5, 300
    ),
    "snake": Goal("food a step, over random play's", lambda play: play.prizes, 5, 60, True),
    "warehouse": Goal("deliveries, over random play's", lambda play: play.prizes, 10, 180, True),
}


def play(name: str, policy=None, seed: int = 0) -> Play:
    """Play with a policy, or without one at random among the legal moves."""
    envs = puffer.make(name, ROWS // puffer.make(name).agents_per_env, threads=1, copy=False)
    observations, _ = envs.reset(seed=SEED + seed)
    rng = np.random.default_rng(0)
    result = Play(np.zeros(ROWS), np.zeros_like(observations), np.zeros(ROWS), np.zeros(0))
    playing, returns = np.ones(ROWS, bool), []
    state = policy and policy.initial_state(ROWS)
    while playing.any():
        if policy is None:
            actions = random_actions(envs._batch, rng, illegal_share=0)
        else:
            actions = policy.act(
                observations,
                action_masks=envs.action_masks,
                state=state,
                starts=envs.terminals | envs.truncations,
                deterministic=True,
            )
        observations, rewards, terminals, truncations, _ = envs.step(actions)
        ended = (terminals | truncations) & playing
        result.prizes[playing] += rewards[playing] == 1
        result.last_rewards[ended] = rewards[ended]
        result.last_observations[ended] = envs.final_observations[ended]
        returns.extend(envs.episode_returns[ended])
        playing &= ~envs.env_resets.repeat(envs.agents_per_env)
    return result._replace(returns=np.array(returns))


def report(name: str, seeds: list[int], threads: int | None) -> None:
    goal, random = GOALS[name], play(name)
    unit = goal.score(random).mean() if goal.against_random else 1.0
    print(f"\n{name}: {goal.what}; the goal is {goal.needed:g} within {goal.seconds:g} s")
    print(f"{'seed':>8}{'score':>9}{'return':>10}{'seconds':>9}{'CPU s':>8}")
    print(f"{'random':>8}{goal.score(random).mean() / unit:>9.3f}{random.returns.mean():>10.2f}")
    passed = 0
    for seed in seeds:
        with tempfile.TemporaryDirectory() as folder:
            wall, cpu = time.perf_counter(), time.process_time()
            run = puffer.train(name, seed=seed, threads=threads, out=folder, eval_episodes=0)
            wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
        played = play(name, run.policy, seed)
        score = goal.score(played).mean() / unit
        passed += score >= goal.needed and wall <= goal.seconds
        mean = played.returns.mean()
        print(f"{seed:>8}{score:>9.3f}{mean:>10.2f}{wall:>9.1f}{cpu:>8.1f}", flush=True)
    print(f"{passed} of {len(seeds)} seeds reached the goal in time")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("games", nargs="*", default=list(GOALS))
    parser.add_argument("--seeds", nargs="+", type=int, default=[1, 2, 3, 4, 5])
    parser.add_argument("--threads", type=int)
    arguments = parser.parse_args()
    for game in arguments.games:
        if game not in GOALS:
            parser.error(f"no goal for {game}; choose from {', '.join(GOALS)}")
        report(game, arguments.seeds, arguments.threads)
