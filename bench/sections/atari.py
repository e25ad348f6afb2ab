"""The speed and memory of training a CNN on Breakout's frames, on the CPU."""

import resource
from contextlib import ExitStack
from functools import partial
from typing import Any

import puffer
from bench.effort import Effort
from bench.hardware import peak_bytes
from bench.peers.install import require
from bench.report.cells import at_least, lead, quartiles, short, table
from bench.report.page import Block
from puffer.config.files import tuned
from puffer.core.vec_env import engine_of
from puffer.training.building import build_trainer
from puffer.vector.measure import compare, rate

ENV, OURS, TARGET = "ALE/Breakout-v5", "Puffer", 1.5


def measure(effort: Effort) -> Block:
    require("torch", "ale-py", "opencv-python-headless", "stable-baselines3")
    from bench.peers.sb3_ppo import atari_timer

    config = tuned(ENV).updated({"train": {"device": "cpu"} | effort.pick({}, {"horizon": 2})})
    with ExitStack() as stack:
        envs = puffer.make(ENV, config.vec.num_envs, copy=False, preprocess="atari")
        trainer = build_trainer(engine_of(stack.enter_context(envs)), config)[0]
        timers = {OURS: partial(rate, lambda: trainer.iterate(0.0).stats.steps)}
        timers[OURS](0.1)
        peak = peak_bytes(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss)
        for kind in ("DummyVecEnv", "SubprocVecEnv"):
            timers[f"Stable-Baselines3, `{kind}`"] = atari_timer(stack, ENV, config, kind)
        found = compare(timers, effort.seconds(1), turn=0.1)
    algorithm: Any = trainer.algorithm
    frames = max(array.nbytes for array in algorithm._buffer.data.values())
    memory = f"{peak / 2**20:.0f} MiB, of which a rollout's frames are {frames / 2**20:.0f}"
    rows = [[name, quartiles(found.rate(name), short)] for name in timers]
    rows[0] += ["", "", memory]
    for row in rows[1:]:
        times = found.ratio(OURS, row[0]).median
        row += [lead(times), at_least(times, TARGET)]
    return Block(table([ENV, "Steps/s", "Ours over it", "Target", "The trainer's peak"], rows))
