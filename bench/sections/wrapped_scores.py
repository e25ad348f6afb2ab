"""What the native learner learns on wrapped envs, with their tuned settings."""

import statistics
from typing import NamedTuple

import numpy as np

import puffer
from bench.effort import Effort
from bench.peers.install import present
from bench.report.cells import ABSENT, at_least, extremes, number, short, table
from bench.report.page import Block
from bench.scoring import times

SPREAD = "mpe2.simple_spread_v4:parallel_env"
MUJOCO = ("mujoco", "imageio")


class Case(NamedTuple):
    env: str
    needs: tuple[str, ...]
    seeds: int = 1
    target: float | None = None


CASES = [
    Case("Hopper-v5", MUJOCO, 5, 2850),
    Case("HalfCheetah-v5", MUJOCO),
    Case("Walker2d-v5", MUJOCO),
    Case("MiniGrid-DoorKey-5x5-v0", ("minigrid",), 1, 0.9),
    Case(SPREAD, ("mpe2",)),
]


def random_return(env: str, lives: int) -> float:
    rng, returns = np.random.default_rng(0), []
    with puffer.make(env, 8, backend="serial") as envs:
        envs.reset(seed=0)
        while len(returns) < lives:
            envs.step(rng.integers(envs.single_action_space.n, size=envs.num_agents))
            returns += envs.episode_returns[envs.terminals | envs.truncations].tolist()
    return statistics.mean(returns)


def row(case: Case, effort: Effort) -> list[str]:
    if not present(*case.needs):
        return [f"`{case.env}`", ABSENT]
    seconds, returns = [], []
    for seed in effort.seeds(case.seeds):
        run, took = effort.train(case.env, seed)
        seconds.append(took)
        returns.append(puffer.evaluate(run.policy, case.env, effort.pick(100, 1)).mean_return)
    mean = statistics.mean(returns)
    result = number(mean) + (f" ({extremes(returns)})" if len(returns) > 1 else "")
    if case.env == SPREAD:
        result += f"; a random policy gets {number(random_return(SPREAD, effort.pick(600, 1)))}"
    sizes = [f"`{case.env}`", short(run.steps), str(len(returns))]
    return [*sizes, result, times(seconds), at_least(mean, case.target)]


def measure(effort: Effort) -> Block:
    head = ["Env", "Steps", "Seeds", "Mean return", "Seconds", "Target"]
    return Block(table(head, [row(case, effort) for case in CASES]))
