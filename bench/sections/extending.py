"""What wrappers cost, and what a bonus, fine-tuning, teams and the native MinGRU achieve."""

import runpy
import statistics
from collections.abc import Iterator
from typing import Any

import numpy as np

import puffer
from bench import ROOT
from bench.effort import Effort
from bench.peers.install import require
from bench.report.cells import extremes, number, short, table, verdict
from bench.report.page import Block
from bench.scoring import reliable, times
from bench.training import one_pass, training_timer
from puffer.vector.measure import compare, stepper, timer

TAG, TEAMS = "mpe2.simple_tag_v4:parallel_env", {"prey": "agent_*", "hunters": "adversary_*"}
MEMORY_TASKS = ("RepeatPreviousEasy", "PositionOnlyCartPoleEasy", "PositionOnlyPendulumEasy")


class Idle(puffer.VecWrapper):
    def after_step(self, rows: np.ndarray) -> None:
        pass


def wrapper(effort: Effort) -> Iterator[list[str]]:
    work = one_pass()
    count = work.pop("num_envs")
    plain, inner = (puffer.make("cartpole", count, threads=1, copy=False) for _ in range(2))
    with plain, Idle(inner) as wrapped:
        steps = {"plain": timer(stepper(plain)), "wrapped": timer(stepper(wrapped))}
        found = compare(steps, effort.seconds(2))
        cost = 1e6 * count * (1 / found.rate("wrapped").median - 1 / found.rate("plain").median)
        what = f"A `VecWrapper` that does nothing, around {count} `cartpole`s"
        yield [what, f"{number(cost)} µs a step", verdict("under 3", cost < 3)]
        timers = {
            "plain": training_timer(plain, **work),
            "wrapped": training_timer(wrapped, **work),
        }
        ratio = compare(timers, effort.seconds(3), turn=0.2).ratio("wrapped", "plain").median
        yield ["Training through it", f"{number(ratio)} of the speed", verdict("0.5", ratio >= 0.5)]


def curiosity(effort: Effort) -> list[str]:
    train, steps = (
        runpy.run_path(str(ROOT / "examples/curiosity.py"))["train"],
        effort.pick(500_000, 1),
    )
    curious, plain = (
        [train(steps, seed, flag) for seed in effort.seeds(5)] for flag in (True, False)
    )
    met = reliable([score >= 90 for score in curious]) and max(plain) < 90
    result = f"returns of {extremes(curious)}; without it, {extremes(plain)}"
    return [
        "The example's bonus on `mountain_car_continuous`",
        result,
        verdict("4 of 5 reach 90, and none without", met),
    ]


def fine_tuning(effort: Effort) -> list[str]:
    steps: dict[bool, list[int]] = {True: [], False: []}
    changed = {
        "env_kwargs": {"mass": 1.3},
        "eval_interval": 1,
        "stop_at_return": -230,
        "out": False,
    }
    for seed in effort.seeds(5):
        trained = effort.train("pendulum", seed, out=False)[0]
        for is_tuned, taken in steps.items():
            init = trained if is_tuned else None
            run = puffer.train("pendulum", seed=seed, init=init, **changed)
            assert effort.quick or run.eval_return >= changed["stop_at_return"], (
                "it never got there"
            )
            taken.append(run.steps)
    tuned, fresh = map(statistics.median, steps.values())
    before = "`pendulum` with 1.3 times the mass, to a return of -230"
    result = f"{short(tuned)} steps with `init`; {short(fresh)} afresh"
    return [before, result, verdict("under half", tuned < fresh / 2)]


def teams(effort: Effort) -> Iterator[list[str]]:
    seed, games = effort.seeds(1)[0], effort.pick(1000, 1)
    settings: dict[str, Any] = {"teams": TEAMS, "out": False}
    run, seconds = effort.train(TAG, seed, total_timesteps=4_000_000, **settings)
    untrained = Effort(quick=True).train(TAG, seed, learning_rate=0, **settings)[0]
    for name, team in run.teams.items():
        score = puffer.evaluate(team.policy, TAG, 4 * games).mean_return
        idle = untrained.teams[name].policy
        chance = puffer.evaluate(idle, TAG, 4 * games, deterministic=False).mean_return
        what = f"simple_tag's {name} against random play, after {number(seconds)} s for both teams"
        yield [what, f"a return of {number(score)}; at random, {number(chance)}"]


def maze(effort: Effort) -> list[str]:
    seconds: dict[str, list[float]] = {"native": [], "torch": []}
    scores = []
    for learner in seconds:
        effort.warm_up("tmaze", learner=learner)
    for seed in effort.seeds(5):
        for learner, taken in seconds.items():
            run, took = effort.train("tmaze", seed, learner=learner, device="cpu")
            taken.append(took)
            if learner == "native":
                scores.append(puffer.evaluate(run.policy, "tmaze", 1000).mean_return)
    native, torch = map(statistics.median, seconds.values())
    result = (
        f"{extremes(scores, '{:.0%}'.format)} in {number(native)} s; torch takes {number(torch)} s"
    )
    met = reliable([score >= 0.95 for score in scores]) and native <= torch / 5
    return ["`tmaze` with the native MinGRU", result, verdict("95%, in a fifth of the time", met)]


def memory(task: str, effort: Effort) -> list[str]:
    env, cells = f"popgym:popgym-{task}-v0", []
    effort.warm_up(env, compile=True)
    for core in ("mingru", "none"):
        settings = {"policy": {"core": core}, "compile": True, "sequence_length": 64}
        found = [effort.train(env, seed, **settings) for seed in effort.seeds(3)]
        scores = [puffer.evaluate(run.policy, env, 200).mean_return for run, _ in found]
        cells += [extremes(scores, "{:.2f}".format), times([took for _, took in found])]
    return [task, *cells]


def measure(effort: Effort) -> Block:
    require("torch", "mpe2", "popgym", "mazelib")
    rows = [*wrapper(effort), curiosity(effort), fine_tuning(effort), *teams(effort), maze(effort)]
    head = ["POPGym, compiled", "Returns with a MinGRU", "Seconds", "With an MLP", "Seconds"]
    tasks = table(head, [memory(task, effort) for task in MEMORY_TASKS])
    return Block(f"{table(['Measure', 'Result', 'Target'], rows)}\n\n{tasks}")
