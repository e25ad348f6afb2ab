"""What self-play learns with the shipped settings: python bench/selfplay.py [GAME...]

Targets, on 4 of 5 seeds: connect4 wins 99% of games against random play and 80% against a two-ply
search, after at most 3 minutes; tictactoe_v3 loses under 1% to random play.
"""

import argparse
import time

import numpy as np

import puffer
from puffer.training.policies.policy import Policy

TICTACTOE = "pettingzoo.classic.tictactoe_v3:env"

# A bitboard has a byte for each column, from the bottom up. The observation's row 0 is the top.
_BITS = np.uint64(1) << (8 * np.arange(7) + np.arange(6)[::-1, None]).astype(np.uint64)
_COLUMNS, _FLOOR = _BITS.sum(axis=0), _BITS[-1]


def _has_line(discs: np.ndarray) -> np.ndarray:
    found = np.zeros(discs.shape, bool)
    for stride in 1, 7, 8, 9:
        twos = discs & discs >> stride
        found |= (twos & twos >> 2 * stride) != 0
    return found


def _drops(taken: np.ndarray) -> np.ndarray:
    """Along a new last axis: where a disc lands in each column, or 0 if that is full."""
    return ((taken[..., None] & _COLUMNS) + _FLOOR) & _COLUMNS


class TwoPly:
    """Connect Four: wins at once if it can, else avoids any move that lets the other side win.

    It chooses at random among equal moves.
    """

    def __init__(self, seed: int) -> None:
        self._rng = np.random.default_rng(seed)

    def __call__(self, boards: np.ndarray, legal: np.ndarray) -> np.ndarray:
        own, other = (boards * _BITS).sum(axis=(2, 3)).T
        after = own[:, None] | _drops(own | other)
        replies = other[:, None, None] | _drops(after | other[:, None])
        scores = np.where(_has_line(after), 2, ~_has_line(replies).any(axis=2))
        return np.where(legal, scores + self._rng.random(legal.shape), -1).argmax(axis=1)


def _train(env: str, seed: int, threads: int | None) -> tuple[Policy, float]:
    wall, cpu = time.perf_counter(), time.process_time()
    run = puffer.train(env, seed=seed, out=False, eval_episodes=0, threads=threads)
    wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
    print(f"  seed {seed}: {run.steps:,} steps in {wall:.0f} s ({cpu:.0f} s of CPU);", end=" ")
    return run.policy, wall


def connect4(seed: int, threads: int | None) -> bool:
    policy, seconds = _train("connect4", seed, threads)
    random, search = (
        puffer.evaluate(policy, "connect4", 4000, opponent=opponent, seed=seed)
        for opponent in ("random", TwoPly(seed))
    )
    print(f"wins {random.win_rate:.2%} against random, {search.win_rate:.2%} against two plies")
    return random.win_rate >= 0.99 and search.win_rate >= 0.8 and seconds <= 180


def tictactoe(seed: int, threads: int | None) -> bool:
    policy, _ = _train(TICTACTOE, seed, threads)
    result = puffer.evaluate(policy, TICTACTOE, 2000, opponent="random", seed=seed, num_envs=32)
    print(f"loses {result.loss_rate:.2%} to random, and wins {result.win_rate:.2%}")
    return result.loss_rate < 0.01


def main() -> None:
    games = {"connect4": connect4, "tictactoe": tictactoe}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("games", nargs="*", metavar="|".join(games), default=list(games))
    parser.add_argument("--seeds", type=int, nargs="+", default=range(101, 106))
    parser.add_argument("--threads", type=int)
    arguments = parser.parse_args()
    for name in arguments.games:
        if name not in games:
            parser.error(f"unknown game {name}")
        print(name)
        passed = [games[name](seed, arguments.threads) for seed in arguments.seeds]
        print(f"  {sum(passed)} of {len(passed)} seeds reach the target")


if __name__ == "__main__":
    main()
