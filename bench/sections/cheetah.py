"""SAC and TD3 on HalfCheetah-v5, beside the returns that CleanRL publishes for 1M steps."""

import time
from contextlib import ExitStack

import puffer
from bench.effort import FIRST_SEED, Effort
from bench.peers.install import require
from bench.peers.remote import Remote
from bench.report.cells import number, short, table, verdict
from bench.report.page import Block

ENV, MINUTES = "HalfCheetah-v5", 20
PUBLISHED = {"sac": 9635, "td3": 9583}


def learn(algo: str, quick: bool) -> tuple[float, int, int, float]:
    """The return, the steps, the gradient steps and the minutes, on one core."""
    effort, began = Effort(quick), time.perf_counter()
    run, _ = effort.train(ENV, FIRST_SEED, algo=algo, threads=1, backend="serial")
    minutes = (time.perf_counter() - began) / 60
    played = puffer.evaluate(run.policy, ENV, effort.pick(32, 1), seed=FIRST_SEED, compile=False)
    return played.mean_return, run.steps, run.gradient_steps, minutes


def measure(effort: Effort) -> Block:
    """The two run at once, each on a core."""
    require("mujoco", "imageio")
    rows = []
    with ExitStack() as stack:
        waits = {
            algo: stack.enter_context(Remote()).start(f"{__name__}:learn", algo, effort.quick)
            for algo in PUBLISHED
        }
        for algo, wait in waits.items():
            score, steps, updates, minutes = wait()
            met = score >= PUBLISHED[algo] and minutes <= MINUTES
            target = verdict(f"{PUBLISHED[algo]:,} in {MINUTES} minutes", met)
            cells = [f"{score:,.0f}", short(steps), short(updates), number(minutes), target]
            rows.append([algo.upper(), *cells])
    return Block(table([ENV, "Return", "Steps", "Gradient steps", "Minutes", "Target"], rows))
