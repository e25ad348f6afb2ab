"""What it takes to have learned each env: wins, bricks, waypoints, or a return in Gymnasium.

    from bench.goals import reached, score
    scores = score("pong", policy)  # one for each of GOALS["pong"]
    reached("pong", scores)

Scores come from deterministic play, on envs that training never saw.
"""

from collections.abc import Callable, Sequence
from functools import cache
from typing import NamedTuple

import numpy as np

import puffer
from bench.two_ply import TwoPly
from puffer import Policy
from puffer.ocean.trial import random_actions
from puffer.training.scoring.evaluation import SEED
from puffer.training.settings.config_files import tuned

TICTACTOE = "pettingzoo.classic.tictactoe_v3:env"
ROWS = 512

Measure = Callable[[str, Policy, int], float]  # from an env's name, a policy and a seed


class Goal(NamedTuple):
    what: str
    needed: float
    measure: Measure
    form: str = ".1%"  # how a score is printed


class Play(NamedTuple):
    """One whole episode of each env, with an entry a row."""

    last_rewards: np.ndarray
    last_observations: np.ndarray
    returns: np.ndarray
    prizes: np.ndarray  # steps that paid exactly 1: a snake's food, a robot's deliveries


def score(env: str, policy: Policy, seed: int = 0) -> list[float]:
    """The policy's score on each of the env's goals."""
    return [goal.measure(env, policy, seed) for goal in GOALS[env]]


def reached(env: str, scores: Sequence[float]) -> bool:
    return all(found >= goal.needed for goal, found in zip(GOALS[env], scores, strict=True))


def play(env: str, policy: Policy | None, seed: int) -> Play:
    """Play with a policy, or without one at random among the legal moves."""
    envs = puffer.make(env, ROWS // puffer.make(env).agents_per_env, threads=1, copy=False)
    observations, _ = envs.reset(seed=SEED + seed)
    rng = np.random.default_rng(0)
    result = Play(np.zeros(ROWS), np.zeros_like(observations), np.zeros(ROWS), np.zeros(ROWS))
    playing = np.ones(ROWS, bool)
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
        result.returns[ended] = envs.episode_returns[ended]
        playing &= ~envs.env_resets.repeat(envs.agents_per_env)
    return result


def _mean(of: Callable[[Play], np.ndarray]) -> Measure:
    return lambda env, policy, seed: float(of(play(env, policy, seed)).mean())


@cache
def _random_prizes(env: str) -> float:
    return float(play(env, None, 0).prizes.mean())


def _prizes_over_random(env: str, policy: Policy, seed: int) -> float:
    return float(play(env, policy, seed).prizes.mean()) / _random_prizes(env)


def _in_gymnasium(name: str) -> Goal:
    info = tuned(name).info

    def measure(_: str, policy: Policy, seed: int) -> float:
        layout = {"num_envs": 50, "backend": "serial"}
        return puffer.evaluate(policy, info.gymnasium_id, 100, seed=seed, **layout).mean_return

    return Goal(f"return in {info.gymnasium_id}", info.target_return, measure, ".1f")


def _wins_against_random(env: str, policy: Policy, seed: int) -> float:
    return puffer.evaluate(policy, env, 4000, opponent="random", seed=seed).win_rate


def _wins_against_search(env: str, policy: Policy, seed: int) -> float:
    return puffer.evaluate(policy, env, 4000, opponent=TwoPly(seed), seed=seed).win_rate


def _holds_against_random(env: str, policy: Policy, seed: int) -> float:
    match = puffer.evaluate(policy, env, 2000, opponent="random", seed=seed, num_envs=32)
    return 1 - match.loss_rate


_TWINS = ("cartpole", "pendulum", "acrobot", "mountain_car", "mountain_car_continuous")
GOALS: dict[str, list[Goal]] = {
    **{name: [_in_gymnasium(name)] for name in _TWINS},
    "pong": [Goal("games won", 0.95, _mean(lambda end: end.returns > 0))],
    "breakout": [Goal("wall cleared", 0.9, _mean(lambda end: 1 - end.last_observations[:, 9]))],
    "squared": [Goal("targets reached", 0.95, _mean(lambda end: end.last_rewards == 1))],
    "tmaze": [Goal("correct turns", 0.95, _mean(lambda end: end.last_rewards == 1))],
    "drone": [Goal("waypoints reached", 0.9, _mean(lambda end: end.last_observations[:, 13]))],
    "g2048": [
        Goal("games with 1024", 0.5, _mean(lambda end: end.last_observations.max((1, 2, 3)) >= 10))
    ],
    "snake": [Goal("food, over random play's", 5, _prizes_over_random, ".1f")],
    "warehouse": [Goal("deliveries, over random play's", 10, _prizes_over_random, ".1f")],
    "connect4": [
        Goal("wins against random play", 0.99, _wins_against_random),
        Goal("wins against a two-ply search", 0.8, _wins_against_search),
    ],
    TICTACTOE: [Goal("games not lost to random play", 0.99, _holds_against_random)],
}
