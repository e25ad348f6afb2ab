"""The speed and memory of training a CNN on Breakout's frames, on the CPU."""

import resource
from unittest import mock

import puffer
from bench.effort import Effort
from bench.hardware import peak_bytes
from bench.peers.install import require
from bench.report.cells import short, table
from bench.report.page import Block
from puffer.training import loop


def measure(effort: Effort) -> Block:
    require("torch", "ale-py", "opencv-python-headless")
    length = effort.pick({"total_timesteps": 6144}, {"total_timesteps": 1, "horizon": 2})
    settings = {"device": "cpu", "out": False, "eval_episodes": 0} | length
    with mock.patch.object(loop, "run", wraps=loop.run) as watched:
        run = puffer.train("ALE/Breakout-v5", **settings)
    frames = max(
        watched.call_args.args[0].__self__.algorithm._buffer.data.values(),
        key=lambda array: array.nbytes,
    )
    peak = peak_bytes(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss)
    stored = f"{frames.nbytes / 2**20:.0f} MiB of {str(frames.dtype).removeprefix('torch.')}"
    row = ["ALE/Breakout-v5", short(run.steps_per_second), stored, f"{peak / 2**20:.0f} MiB"]
    return Block(table(["Env", "Steps/s", "A rollout's frames", "The trainer's peak"], [row]))
