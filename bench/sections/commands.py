"""What surrounds training: start-up, a run's folder, its dashboard and log, and a sweep."""

import json
import os
import pty
import statistics
import subprocess
import sys
import threading
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from bench import ROOT
from bench.effort import Effort
from bench.hardware import peak_bytes
from bench.peers.install import present
from bench.report.cells import ABSENT, at_least, number, table, verdict
from bench.report.page import Block

# Outside the checkout's own venv, ./puffer would start by building one.
_OWN_VENV = Path(sys.prefix).resolve() == (ROOT / ".venv").resolve()
PROGRAM = [str(ROOT / "puffer")] if _OWN_VENV else [sys.executable, "-m", "puffer"]
NAME = "./puffer" if _OWN_VENV else "python -m puffer"

# A small process runs the command, since a child inherits the peak memory of its parent.
TIMED_COMMAND = """
import resource, subprocess, sys, time
began = time.perf_counter()
subprocess.run(sys.argv[1:], check=True, capture_output=True)
print(time.perf_counter() - began, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""
TIMED_RUN = """
import json, sys, time, puffer
train, began = puffer.train, time.perf_counter()
run = train("cartpole", eval_episodes=0, **json.loads(sys.argv[1]))
print(run.steps_per_second, 1 - run.seconds / (time.perf_counter() - began))
"""


def startup(effort: Effort) -> Iterator[list[str]]:
    for words, limit in {"--help": 0.3, "list": 0.3, "train cartpole": 1}.items():
        command = [sys.executable, "-c", TIMED_COMMAND, *PROGRAM, *words.split()]
        runs = [subprocess.check_output(command).split() for _ in range(effort.pick(7, 1))]
        seconds = statistics.median(float(took) for took, _ in runs)
        megabytes = peak_bytes(max(int(peak) for _, peak in runs)) / 1e6
        result = f"{number(seconds)} s and {megabytes:.0f} MB"
        met = seconds < limit and megabytes < 150
        yield [f"The whole `{NAME} {words}`", result, verdict(f"under {limit} s and 150 MB", met)]


def folder(effort: Effort) -> list[str]:
    def beyond_training(out: Any) -> float:
        run, seconds = effort.train("cartpole", 0, out=out)
        return seconds - run.seconds

    costs = [beyond_training(None) - beyond_training(False) for _ in range(effort.pick(21, 3))]
    cost = statistics.median(costs) * 1000
    return ["Writing a `cartpole` run's folder", f"{cost:.1f} ms", verdict("under 5", cost < 5)]


def on_terminal(**settings: Any) -> list[float]:
    """A run's steps/s, and the share of its time outside rollouts and updates."""
    ours, theirs = pty.openpty()

    def drain() -> None:
        try:
            while os.read(ours, 65536):
                pass
        except OSError:  # how Linux says that the other end has closed
            pass

    reader = threading.Thread(target=drain)
    reader.start()
    try:
        command = [sys.executable, "-c", TIMED_RUN, json.dumps(settings)]
        said = subprocess.check_output(command, stderr=theirs, env=os.environ | {"TERM": "xterm"})
    finally:
        os.close(theirs)
        reader.join()
        os.close(ours)
    return [float(word) for word in said.split()]


def reporting(effort: Effort) -> list[str]:
    """Two runs' speeds differ by more than the target, so this compares shares within each."""
    speed, _ = on_terminal(out=False, total_timesteps=effort.pick(2_000_000, 100_000))
    steps = round(speed * effort.seconds(10))
    _, bare = on_terminal(out=False, total_timesteps=steps)
    _, full = on_terminal(dashboard=True, total_timesteps=steps)
    what = f"The dashboard, log and checkpoints, in a run of {effort.seconds(10):g} s"
    return [what, f"{full - bare:.1%} of its time", verdict("under 3%", full - bare < 0.03)]


def sweep(effort: Effort) -> list[str]:
    what, trials = "A sweep of `cartpole`, from start-up to its plot", effort.pick(200, 2)
    if not present("optuna"):
        return [what, ABSENT]
    command = [*PROGRAM, "sweep", "cartpole", f"--trials={trials}", "--out=sweep", "--json"]
    began = time.perf_counter()
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    rate = trials * 60 / (time.perf_counter() - began)
    if done.returncode:
        raise ChildProcessError(f"the sweep failed: {done.stderr}")
    pruned = json.loads(done.stdout)["pruned"]
    return [what, f"{rate:.0f} trials a minute; {pruned} of {trials} pruned", at_least(rate, 200)]


def measure(effort: Effort) -> Block:
    rows = [*startup(effort), folder(effort), reporting(effort), sweep(effort)]
    return Block(table(["Measure", "Result", "Target"], rows))
