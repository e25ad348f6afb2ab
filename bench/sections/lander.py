"""Time to score on LunarLander-v3, which cannot be compiled, beside Stable-Baselines3."""

import statistics

import puffer
from bench.effort import Effort
from bench.peers.install import require
from bench.report.cells import extremes, lead, table, verdict
from bench.report.page import Block
from bench.scoring import reliable, seeds_reaching, times
from puffer.config.files import tuned

ENV, TARGET = "LunarLander-v3", 5  # times as fast


def measure(effort: Effort) -> Block:
    require("box2d", "pygame-ce", "torch", "stable-baselines3")
    from bench.peers import sb3_ppo

    needed, ours, theirs = tuned(ENV).info.target_return, [], []
    effort.warm_up(ENV)
    for seed in effort.seeds(5):
        run, seconds = effort.train(ENV, seed)
        ours.append((seconds, puffer.evaluate(run.policy, ENV, effort.pick(100, 1)).mean_return))
        theirs.append(sb3_ppo.learn(ENV, seed, effort.quick))
    rows, medians, reached = [], [], []
    for name, found in ("Puffer", ours), ("Stable-Baselines3", theirs):
        seconds, scores = zip(*found, strict=True)
        medians.append(statistics.median(seconds))
        reached.append([score >= needed for score in scores])
        rows.append([name, extremes(scores), seeds_reaching(reached[-1]), times(seconds)])
    ratio = medians[1] / medians[0]
    rows[1] += [lead(ratio), verdict(f"{TARGET}", ratio >= TARGET and reliable(reached[0]))]
    head = [f"{ENV}, to {needed:g}", "Returns", "Seeds that reach it", "Seconds", "Our lead"]
    return Block(table([*head, "Target"], rows))
