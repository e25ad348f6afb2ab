"""Kills a run again and again, and checks that it ends as an unbroken one does."""

import csv
import random
import signal
import subprocess
import sys
import time
from pathlib import Path
from typing import Any

from safetensors.numpy import load_file

import puffer
from bench.effort import Effort
from bench.report.cells import table, verdict
from bench.report.page import Block

TIMES = ("seconds", "steps_per_second", "env_seconds", "learn_seconds")
CHECKPOINT = Path("killed/checkpoint.safetensors")
# A checkpoint follows every update, so most kills land within a save.
FIRST = ["cartpole", "--out=killed", "--train.total-timesteps=1e12", "--threads=1"]
FIRST += ["--train.checkpoint-interval=1", "--train.log-interval=1"]


def last_saved() -> int:
    return CHECKPOINT.stat().st_mtime_ns if CHECKPOINT.exists() else 0


def ran_until_killed(words: list[str], rng: random.Random) -> bool:
    command, before = [sys.executable, "-m", "puffer", "train", *words], last_saved()
    with subprocess.Popen(command, stderr=subprocess.DEVNULL) as process:
        if before and rng.random() < 0.2:
            time.sleep(rng.uniform(0, 0.4))  # while it resumes
        else:
            while process.poll() is None and last_saved() == before:
                time.sleep(0.002)
            time.sleep(rng.uniform(0, 0.1))
        process.kill()
        return process.wait() == -signal.SIGKILL


def outcome(run: Any) -> tuple:
    with (run.folder / "metrics.csv").open() as file:
        rows = [[v for k, v in row.items() if k not in TIMES] for row in csv.DictReader(file)]
    return rows, {name: array.tobytes() for name, array in load_file(run.checkpoint).items()}


def measure(effort: Effort) -> Block:
    rng, count = random.Random(0), effort.pick(50, 2)
    commands = [FIRST, *[["--resume=killed"]] * (count - 1)]
    killed = sum(ran_until_killed(words, rng) for words in commands)
    resumed = puffer.train(resume="killed", callbacks=lambda _: True)
    whole = puffer.train(
        "cartpole",
        config="killed/config.toml",
        checkpoint_interval=0,
        callbacks=lambda progress: progress.steps >= resumed.steps,
    )
    same = outcome(resumed) == outcome(whole)
    result = f"{count - killed} runs failed; state and log {'equal' if same else 'differ from'}"
    row = [f"{count} SIGKILLs at random moments", f"{result} an unbroken run's"]
    row.append(verdict("equal", same and killed == count))
    return Block(table(["Measure", "Result", "Target"], [row]))
