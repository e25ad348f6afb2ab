"""Time to score beside the peers, each with its tuned settings. All are scored in Gymnasium."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack
from functools import partial
from typing import Any

import puffer
from bench import goals
from bench.effort import FIRST_SEED, Effort
from bench.peers.install import present
from bench.peers.remote import in_own_venv
from bench.report.cells import ABSENT, extremes, lead, number, table, verdict
from bench.report.chart import Chart
from bench.report.page import Block
from bench.scoring import reliable, seeds_reaching, time_range, times
from puffer.config.files import tuned

OURS = "Puffer, on Ocean's env"
COMPILED, WRAPPED = (f"Puffer, on Gymnasium's env{how}" for how in (", compiled", " in Python"))
JAX, SB3 = "PPO in JAX", "Stable-Baselines3"
TARGETS = {"cartpole": 50, "pendulum": 60}  # times as fast as Stable-Baselines3
COMPILED_TARGET = 25

Learn = Callable[[int], tuple[float, float]]  # from a seed to the seconds and the score


def ours(name: str, env: str, effort: Effort, seed: int, **settings: Any) -> tuple[float, float]:
    run, seconds = effort.train(env, seed, **settings)
    return seconds, goals.score(name, run.policy, seed)[0]


def race(name: str, effort: Effort, chart: Chart) -> Iterator[list[str]]:
    env, needed = tuned(name).info.gymnasium_id, goals.GOALS[name][0].needed
    entrants: dict[str, Learn | None] = {OURS: partial(ours, name, name, effort)}
    notes = {}
    effort.warm_up(name)
    with ExitStack() as stack:
        puffer.make(env, compile=True).close()  # as `puffer compile` does
        effort.warm_up(env)
        entrants[COMPILED] = partial(ours, name, env, effort)
        entrants[WRAPPED] = partial(ours, name, env, effort, compile=False)
        if name == "cartpole":
            jax = in_own_venv(stack, "jax", "gymnax", "optax")
            entrants[JAX] = jax and partial(jax.call, "bench.peers.jax_ppo:learn")
            if jax:
                compiling = jax.call("bench.peers.jax_ppo:compile_seconds")
                notes[JAX] = f", after {number(compiling)} s of compiling"
        entrants[SB3] = None
        if present("torch", "stable-baselines3"):
            from bench.peers import sb3_ppo

            entrants[SB3] = partial(sb3_ppo.learn, env, quick=effort.quick)
        results: dict[str, list] = {key: [] for key, learn in entrants.items() if learn}
        for turn in range(len(effort.seeds(5))):
            for key, found in results.items():
                # The quick ones can afford two seeds for each of the others'.
                each = 2 if key in (OURS, COMPILED, JAX) else 1
                found += [entrants[key](FIRST_SEED + turn * each + i) for i in range(each)]
    medians = {key: time_range([one for one, _ in own]).median for key, own in results.items()}
    for key in entrants:
        title = f"{env}, to {needed:g}" if key == OURS else ""
        if key not in results:
            yield [title, key, ABSENT]
            continue
        seconds, scores = zip(*results[key], strict=True)
        chart.add(env, key, time_range(seconds))
        row = [title, key + notes.get(key, ""), extremes(scores, "{:.1f}".format)]
        reached = [score >= needed for score in scores]
        row += [seeds_reaching(reached), times(seconds)]
        # A lead is over the peer whose env is of the same kind: native code, or Gymnasium's own.
        peer = JAX if key == OURS else SB3 if key in (COMPILED, WRAPPED) else None
        row.append(f"{lead(medians[peer] / medians[key])} {peer}" if peer in results else "")
        if SB3 in results and (key == OURS or (key, name) == (COMPILED, "cartpole")):
            target = TARGETS[name] if key == OURS else COMPILED_TARGET
            ratio = medians[SB3] / medians[key]
            is_met = ratio >= target and reliable(reached, share=0.8 if key == OURS else 0.9)
            row.append(verdict(f"{number(ratio)}x {SB3}, for {target}", is_met))
        yield row


def measure(effort: Effort) -> Block:
    chart = Chart("Seconds to train")
    rows = [row for name in TARGETS for row in race(name, effort, chart)]
    head = ["Env", "Trainer", "Returns", "Seeds that reach it", "Seconds", "Our lead", "Target"]
    return Block(table(head, rows), chart)
