"""Compiled Python envs, as multiples of a plain loop, and the time that it takes to get them."""

import statistics
from collections.abc import Iterator
from contextlib import ExitStack
from typing import Any

import gymnasium

import puffer
from bench.compiling import ENVS, build_times, compiled_timer, use_own_cache
from bench.effort import Effort
from bench.peers import envpool_envs, gymnasium_envs
from bench.peers.install import require
from bench.peers.remote import in_own_venv
from bench.report.cells import ABSENT, at_least, extremes, number, quartiles, short, table, verdict
from bench.report.page import Block
from bench.scoring import times
from puffer.checks.peers import plain_loop
from puffer.vector.measure import compare, timer

GAMES = ("Asterix", "Breakout", "Freeway", "Seaquest", "SpaceInvaders")


def names() -> list[str]:
    import popgym  # noqa: F401

    taxi = next(name for name in ("Taxi-v4", "Taxi-v3") if name in gymnasium.registry)
    easy = [name for name in gymnasium.registry if name.startswith("popgym-") and "Easy" in name]
    return [
        *("CartPole-v1", "Acrobot-v1", "MountainCar-v0", "MountainCarContinuous-v0", "Pendulum-v1"),
        *("Blackjack-v1", "CliffWalking-v1", "FrozenLake-v1", taxi),
        *(f"MinAtar/{game}-v1" for game in GAMES),
        *("gym_anytrading:forex-v0", "gym_anytrading:stocks-v0"),
        *(f"popgym:{name}" for name in sorted(easy)),
    ]


class RarelyInPython(gymnasium.RewardWrapper):
    steps = 0

    def reward(self, reward: Any) -> Any:
        self.steps += 1
        return reward if self.steps % 100 else float(repr(reward))


def other_rows(effort: Effort) -> Iterator[list[str]]:
    def rarely() -> gymnasium.Env:
        return RarelyInPython(gymnasium.make("CartPole-v1"))

    with ExitStack() as stack:
        timers = {
            "ours": compiled_timer(stack, rarely, effort),
            "loop": timer(plain_loop(rarely())),
        }
        ratio = compare(timers, effort.seconds(2), turn=0.2).ratio("ours", "loop")
        what = "CartPole-v1 with one step in 100 left to Python, over a plain loop"
        yield [what, quartiles(ratio), at_least(ratio.median, 3)]
        what = "CartPole-v1 over EnvPool's C++ version, on its best threads"
        if not (pool := in_own_venv(stack, "envpool")):
            yield [what, ABSENT]
            return
        timers = {
            "ours": compiled_timer(stack, "CartPole-v1", effort),
            "pool": envpool_envs.at_its_best(pool, "CartPole-v1", ENVS, effort.seconds(0.3)),
        }
        ratio = compare(timers, effort.seconds(1)).ratio("ours", "pool")
        yield [what, quartiles(ratio), at_least(ratio.median, 5)]


def learning_rows(effort: Effort) -> Iterator[list[str]]:
    env, seconds, returns = "MinAtar/Breakout-v1", [], []
    for seed in effort.seeds(3):
        run, took = effort.train(env, seed, compile=True)
        seconds.append(took)
        returns.append(puffer.evaluate(run.policy, env, effort.pick(100, 1)).mean_return)
    what = f"{env} after {short(run.steps)} steps of training"
    yield [f"{what}: each seed's return", extremes(returns), at_least(min(returns), 30)]
    yield ["The seconds for that", times(seconds), verdict("under 120", max(seconds) < 120)]


def measure(effort: Effort) -> Block:
    require("minatar", "gym-anytrading", "popgym", "mazelib")
    use_own_cache()
    rows, speed_ups, firsts, extras = [], [], [], []
    for env in effort.pick(names(), names()[:1]):
        first, extra = build_times(env)
        with ExitStack() as stack:
            ours, loop = compiled_timer(stack, env, effort), timer(gymnasium_envs.loop(env))
            found = compare({"ours": ours, "loop": loop}, effort.seconds(0.8))
        ratio, rates = found.ratio("ours", "loop"), map(found.rate, ("loop", "ours"))
        speed_ups.append(ratio.median)
        firsts.append(first)
        extras.append(extra)
        cells = [*(short(rate.median) for rate in rates), quartiles(ratio)]
        rows.append([env.rpartition(":")[2], *cells, f"{first:.1f} s", f"{extra:.2f} s"])
    mean = statistics.geometric_mean(speed_ups)
    summary = [
        ["The geometric mean of the speed-ups", number(mean), at_least(mean, 100)],
        ["The least speed-up", number(min(speed_ups)), at_least(min(speed_ups), 20)],
        ["CartPole-v1's speed-up", number(speed_ups[0]), at_least(speed_ups[0], 150)],
        *other_rows(effort),
        ["The longest first build", f"{max(firsts):.1f} s", verdict("under 10", max(firsts) < 10)],
        [
            "The most from the cache",
            f"{max(extras):.2f} s",
            verdict("under 0.1", max(extras) < 0.1),
        ],
        *learning_rows(effort),
    ]
    head = ["Env", "Plain loop", "Compiled", "Speed-up", "First build", "From the cache"]
    return Block(f"{table(['Measure', 'Result', 'Target'], summary)}\n\n{table(head, rows)}")
