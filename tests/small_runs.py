"""Small runs, and ways to compare what they leave behind."""

import csv
import json
import subprocess
import sys
import time

import numpy as np
import safetensors

import puffer

TIMES = ("seconds", "steps_per_second", "env_seconds", "learn_seconds")
# 8 envs by 8 steps: with one agent, an update is 64 steps.
SMALL = {"num_envs": 8, "horizon": 8, "minibatch_size": 32, "update_epochs": 1, "threads": 1}
SMALL_FLAGS = ["--vec.num-envs=8", "--train.horizon=8", "--train.update-epochs=1", "--threads=1"]


def train(env, out=False, updates=4, **settings):
    defaults = SMALL | {"total_timesteps": 64 * updates, "eval_episodes": 0}
    return puffer.train(env, out=out, **defaults | settings)


def stop_after(updates):
    return lambda progress: progress.updates >= updates


def opened(path):
    """A checkpoint's description and tensors, read without Puffer."""
    with safetensors.safe_open(path, framework="numpy") as file:
        tensors = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
        return json.loads(file.metadata()["puffer"]), tensors


def assert_same_tensors(first, second):
    ours, theirs = opened(first)[1], opened(second)[1]
    assert ours.keys() == theirs.keys()
    for name in ours:
        np.testing.assert_array_equal(ours[name], theirs[name], err_msg=name, strict=True)


def log(folder, without=()):
    with (folder / "metrics.csv").open(newline="", encoding="utf-8") as file:
        return [{k: v for k, v in row.items() if k not in without} for row in csv.DictReader(file)]


def start(*words, **options):
    """The command, in a process of its own."""
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    return subprocess.Popen([sys.executable, "-m", "puffer", *map(str, words)], **pipes | options)


def wait_until(condition, process):
    deadline = time.monotonic() + 60
    while not condition():
        if process.poll() is not None or time.monotonic() > deadline:
            process.kill()
            raise AssertionError(process.communicate())
        time.sleep(0.005)
