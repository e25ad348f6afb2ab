"""Ocean's speed through Python's `step`, beside the yardstick Y, and how it scales.

Run `python bench/ocean.py`, or name the envs to time. The targets are for AVX-512.
"""

import argparse
import tracemalloc

import numpy as np
from yardstick import Timer, interleaved, step_timer, yardstick

import puffer
from puffer.ocean.trial import random_actions

ROWS = 1024
# In Y, with copy=False.
TARGETS = {
    "cartpole": 55,
    "acrobot": 6,
    "pong": 10,
    "breakout": 4,
    "squared": 10,
    "tmaze": 10,
    "drone": 3,
    "g2048": 2,
    "connect4": 5,
    "snake": 1.5,
    "warehouse": 1,
}
TARGETS_WITH_COPIES = {"cartpole": 20, "acrobot": None}


def ocean_timer(name: str, rows: int, threads: int = 1, copy: bool = False) -> Timer:
    """Times recorded random actions. An env with action masks is rewound to keep them legal."""
    num_envs = max(1, rows // puffer.make(name).agents_per_env)
    envs = puffer.make(name, num_envs, threads=threads, copy=copy, seed=0)
    envs.reset()
    rng = np.random.default_rng(0)
    masked = envs.action_masks is not None
    start, actions = envs.snapshot(), []
    for _ in range(512 if masked else 64 if rows <= 4 * ROWS else 8):
        drawn = random_actions(envs._batch, rng, illegal_share=0)
        actions.append(drawn.astype(np.int64) if drawn.dtype.kind == "i" else drawn)
        envs.step(actions[-1])
    timer = step_timer(envs.step, actions, envs.num_agents)
    return rewinding(timer, lambda: envs.restore(start)) if masked else timer


def rewinding(timer: Timer, rewind) -> Timer:
    def passes(seconds: float) -> float:
        rates = []
        for _ in range(max(1, int(seconds * 100))):
            rewind()
            rates.append(timer(1e-5))  # long enough to begin one pass, too short for two
        return float(np.median(rates))

    return passes


def speeds(names: list[str]) -> None:
    print(f"{ROWS} rows, one thread\n{'env':<36}{'M steps/s':>10}{'Y':>8}{'target':>8}")
    cases = [(name, False, TARGETS.get(name)) for name in names]
    cases += [(name, True, goal) for name, goal in TARGETS_WITH_COPIES.items() if name in names]
    y = yardstick()
    for name, copy, target in cases:
        rates = interleaved({"Y": y, "ours": ocean_timer(name, ROWS, copy=copy)})
        ours, label = rates["ours"], f"{name}, with copies" if copy else name
        print(f"{label:<36}{ours / 1e6:>10.1f}{ours / rates['Y']:>8.1f}{target or '':>8}")
    print(f"Y = {rates['Y'] / 1e6:.1f}M steps/s")


def scaling() -> None:
    print("\ncartpole, M steps/s (the target for two threads at 65,536 envs is 1.7 times one)")
    print(f"{'envs':>8}{'MB':>8}{'bytes an env':>14}{'1 thread':>10}{'2 threads':>11}{'ratio':>7}")
    for count in (1024, 10_240, 65_536, 102_400):
        tracemalloc.start()
        with puffer.make("cartpole", count) as envs:
            envs.reset()
            used = tracemalloc.get_traced_memory()[0]
        tracemalloc.stop()
        timers = {str(threads): ocean_timer("cartpole", count, threads) for threads in (1, 2)}
        one, two = (rate / 1e6 for rate in interleaved(timers).values())
        memory = f"{count:>8}{used / 1e6:>8.2f}{used / count:>14.0f}"
        print(f"{memory}{one:>10.0f}{two:>11.0f}{two / one:>7.2f}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("envs", nargs="*", default=puffer.ocean.names())
    chosen = parser.parse_args().envs
    speeds(chosen)
    if "cartpole" in chosen:
        scaling()
