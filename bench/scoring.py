"""Trains envs on several seeds, and tabulates the scores and the times."""

import statistics
import sys
from collections.abc import Mapping, Sequence

from bench import goals
from bench.effort import Effort
from bench.report.cells import extremes, number, table, verdict
from bench.report.chart import Chart
from puffer.vector.measure import Spread

RELIABLE = 0.8  # the share of seeds that must reach a goal


def time_range(seconds: Sequence[float]) -> Spread:
    """With so few runs, the extremes say more than the quartiles."""
    return Spread(min(seconds), statistics.median(seconds), max(seconds))


def times(seconds: Sequence[float]) -> str:
    median = number(statistics.median(seconds))
    return f"{median} ({extremes(seconds)})" if len(seconds) > 1 else median


def reliable(reached: Sequence[bool], share: float = RELIABLE) -> bool:
    return sum(reached) / len(reached) >= share


def seeds_reaching(reached: Sequence[bool]) -> str:
    text = f"{sum(reached)} of {len(reached)}"
    return text if reliable(reached) else f"**{text}**"


def time_to_score(
    allowed: Mapping[str, float | None], effort: Effort, seeds: int
) -> tuple[str, Chart]:
    """For each env in `allowed`, which gives the seconds that it may take."""
    results: dict[str, list[tuple[float, list[float]]]] = {env: [] for env in allowed}
    for env in allowed:
        effort.warm_up(env)
    for seed in effort.seeds(seeds):  # outermost, so that a slow minute does not fall on one env
        for env, found in results.items():
            run, took = effort.train(env, seed)
            found.append((took, goals.score(env, run.policy, seed)))
            print(f"{env}, seed {seed}: {found[-1][1]} after {took:.2f} s", file=sys.stderr)
    rows, chart = [], Chart("Seconds to train")
    for env, found in results.items():
        seconds, scores = zip(*found, strict=True)
        name, limit = env.removesuffix(":env").rpartition(".")[2], allowed[env]
        chart.add(name, "Puffer", time_range(seconds))
        wanted, got = [], []
        for goal, values in zip(goals.GOALS[env], zip(*scores, strict=True), strict=True):
            form = f"{{:{goal.form}}}".format
            wanted.append(f"{goal.what}: {form(goal.needed).replace('.0', '')}")
            got.append(extremes(values, form))
        reached = [goals.reached(env, one) for one in scores]
        cells = ["; ".join(wanted), "; ".join(got), seeds_reaching(reached), times(seconds)]
        if limit:
            in_time = reliable(reached) and statistics.median(seconds) <= limit
            cells.append(verdict(f"{limit:g}", in_time))
        rows.append([f"`{name}`", *cells])
    head = ["Env", "Goal", "Scores", "Seeds that reach it", "Seconds", "Allowed"]
    return table(head, rows), chart
