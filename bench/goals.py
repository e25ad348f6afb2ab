"""What it takes to have learned each env: wins, bricks, waypoints, or a return in Gymnasium.

    from bench.goals import reached, score
    scores = score("pong", policy)  # one for each of GOALS["pong"]
    reached("pong", scores)

Scores come from deterministic play, on envs that training never saw.
"""

from collections.abc import Callable, Sequence
from functools import cache
from itertools import islice
from typing import NamedTuple

import numpy as np

import puffer
from bench.fixed_cycles import best_fixed_cycle
from bench.greedy_capturer import GreedyCapturer
from bench.two_ply import TwoPly
from puffer import Policy
from puffer.config.files import tuned
from puffer.core.vec_env import engine_of
from puffer.policy.actors import RandomActor
from puffer.rollout.play import play
from puffer.training.evaluation import SEED, policy_actor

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


def first_episodes(env: str, policy: Policy | None, seed: int) -> Play:
    """Play with a policy, or without one at random among the legal moves."""
    envs = puffer.make(env, ROWS // puffer.make(env).agents_per_env, threads=1, copy=False)
    engine, batch = engine_of(envs), engine_of(envs).batch
    engine.async_reset(engine.seeds(SEED + seed))
    actor = policy_actor(policy, engine, deterministic=True) if policy else RandomActor(0)
    result = Play(np.zeros(ROWS), np.zeros_like(batch.observations), np.zeros(ROWS), np.zeros(ROWS))
    playing = np.ones(ROWS, bool)
    for _ in islice(play(engine, [actor], np.zeros(ROWS, int)), 1, None):
        ended = (batch.terminals | batch.truncations) & playing
        result.prizes[playing] += batch.rewards[playing] == 1
        result.last_rewards[ended] = batch.rewards[ended]
        result.last_observations[ended] = batch.final_observations[ended]
        result.returns[ended] = batch.episode_returns[ended]
        playing &= ~batch.env_resets.repeat(batch.spec.agents)
        if not playing.any():
            break
    return result


def _mean(of: Callable[[Play], np.ndarray]) -> Measure:
    return lambda env, policy, seed: float(of(first_episodes(env, policy, seed)).mean())


@cache
def _random_prizes(env: str) -> float:
    return float(first_episodes(env, None, 0).prizes.mean())


def _prizes_over_random(env: str, policy: Policy, seed: int) -> float:
    return float(first_episodes(env, policy, seed).prizes.mean()) / _random_prizes(env)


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


def _wins_against_greed(env: str, policy: Policy, seed: int) -> float:
    return puffer.evaluate(policy, env, 4000, opponent=GreedyCapturer(seed), seed=seed).win_rate


def _metric(name: str, games: int, **parameters: int) -> Measure:
    """The mean of one of the env's own metrics."""

    def measure(env: str, policy: Policy, seed: int) -> float:
        with puffer.make(env, games, env_kwargs=parameters) as envs:
            return puffer.evaluate(policy, envs, envs.num_agents, seed=SEED + seed).metrics[name]

    return measure


@cache
def _fixed_waiting() -> float:
    return best_fixed_cycle(tries=10_000)


def _waiting_saved(env: str, policy: Policy, seed: int) -> float:
    return 1 - _metric("waiting", 100)(env, policy, seed) / _fixed_waiting()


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
    "craft": [Goal("achievements an episode", 10, _metric("achievements", 500), ".1f")],
    "go": [
        Goal("wins against random play", 0.99, _wins_against_random),
        Goal("wins against a greedy capturer", 0.8, _wins_against_greed),
    ],
    "tetris": [Goal("lines a game", 50, _metric("lines", 200), ".0f")],
    "kitchen": [Goal("soups in the small layout", 9, _metric("soups", 100), ".1f")],
    "battle": [Goal("wins against the rush", 0.9, _metric("won", 200, rush=1))],
    "traffic": [Goal("less waiting than the best fixed cycle", 0.2, _waiting_saved)],
    TICTACTOE: [Goal("games not lost to random play", 0.99, _holds_against_random)],
}
