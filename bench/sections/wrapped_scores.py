"""What the native learner learns on wrapped envs, with their tuned settings."""

import statistics
import sys
from typing import NamedTuple

import numpy as np

import puffer
from bench.compiling import use_own_cache
from bench.effort import Effort
from bench.peers.install import present
from bench.report.cells import ABSENT, at_least, extremes, number, short, table, verdict
from bench.report.page import Block
from bench.scoring import reliable, times

SPREAD = "mpe2.simple_spread_v4:parallel_env"
DOOR_KEY = "MiniGrid-DoorKey-8x8-v0"
MUJOCO, MINIGRID = ("mujoco", "imageio"), ("minigrid",)


class Case(NamedTuple):
    env: str
    needs: tuple[str, ...]
    seeds: int = 1
    target: float | None = None  # for the mean


CASES = [
    Case("Hopper-v5", MUJOCO, 5, 3200),
    *(
        Case(f"{name}-v5", MUJOCO)
        for name in (
            *("Ant", "HalfCheetah", "Humanoid", "HumanoidStandup", "InvertedDoublePendulum"),
            *("InvertedPendulum", "Pusher", "Reacher", "Swimmer", "Walker2d"),
        )
    ),
    Case(DOOR_KEY, MINIGRID, 5),
    *(
        Case(f"MiniGrid-{name}-v0", MINIGRID)
        for name in (
            *("Empty-8x8", "FourRooms", "LavaGapS7", "Dynamic-Obstacles-8x8", "KeyCorridorS3R3"),
        )
    ),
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
        episodes = effort.pick(32 if case.needs == MUJOCO else 100, 1)
        returns.append(puffer.evaluate(run.policy, case.env, episodes).mean_return)
        print(f"{case.env}, seed {seed}: {returns[-1]:.4g} after {took:.0f} s", file=sys.stderr)
    mean = statistics.mean(returns)
    result = number(mean) + (f" ({extremes(returns)})" if len(returns) > 1 else "")
    if case.env == SPREAD:
        result += f"; a random policy gets {number(random_return(SPREAD, effort.pick(600, 1)))}"
    sizes = [f"`{case.env}`", short(run.steps), str(len(returns))]
    targets = [at_least(mean, case.target)]
    if case.env == "Hopper-v5":
        targets.append(verdict("no seed under 2,500", min(returns) >= 2500))
    if case.env == DOOR_KEY:
        reached = [score >= 0.9 and took < 60 for score, took in zip(returns, seconds, strict=True)]
        targets = [verdict("0.9 within 60 s on 4 of 5 seeds", reliable(reached))]
    return [*sizes, result, times(seconds), "; ".join(targets)]


def measure(effort: Effort) -> Block:
    use_own_cache()  # so that each env's first seed pays for its build
    head = ["Env", "Steps", "Seeds", "Mean return", "Seconds", "Target"]
    return Block(table(head, [row(case, effort) for case in CASES]))
