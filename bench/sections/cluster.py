"""The Ray backend on one node, mostly with 2 actors. The targets are for 2 cores. Linux only.

Ray is started only in the tests' sandbox, where this module runs again as a script.
"""

import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import numpy as np

import puffer
from bench import ROOT, rollout_model
from bench.collecting import REAL_ENVS, TWO_LOOPS, beside_two_loops
from bench.effort import Effort
from bench.hardware import resident_bytes
from bench.peers.gymnasium_envs import loop
from bench.peers.install import require
from bench.report.cells import at_least, extremes, number, quartiles, table, verdict
from bench.report.page import Block
from bench.synthetic import Synthetic
from puffer.vector.measure import Stepper, compare, stepper, timer

sys.path.append(str(ROOT / "tests"))
import ray_sandbox

RESULT = Path("table.md")
MODEL_CASES = [(1e-3, 16), (10e-3, 16), (1e-3, 2**16), (4e-3, 2**20)]  # (seconds, bytes) a step


def stepped(stack: ExitStack, env: Any, num_envs: int, **settings: Any) -> Stepper:
    settings = {"backend": "ray", "num_workers": 2, "copy": False} | settings
    return stepper(stack.enter_context(puffer.make(env, num_envs, **settings)))


def speed(effort: Effort) -> Iterator[list[str]]:
    def ratio(ours: Stepper, peer: Stepper, name: str, target: float) -> list[str]:
        timers = {"ray": timer(ours), "peer": timer(peer)}
        found = compare(timers, effort.seconds(4), turn=0.1).ratio("ray", "peer")
        return [f"{quartiles(found)} times {name}", at_least(found.median, target)]

    with ExitStack() as stack:
        ours = stepped(stack, "CartPole-v1", 256, batch_size=128)
        cells = ratio(ours, loop("CartPole-v1"), "a plain loop", 1.2)
        yield ["256 CartPole-v1, `send` and `recv`", *cells]
    with ExitStack() as stack:
        peer = stepped(stack, "Hopper-v5", 32, backend="multiprocessing")
        cells = ratio(stepped(stack, "Hopper-v5", 32), peer, "Multiprocessing", 0.75)
        yield ["32 Hopper-v5", *cells]


def memory(effort: Effort) -> Iterator[list[str]]:
    """Ray stores only large messages, so a shorter run has those."""
    from ray._private.internal_api import get_memory_info_reply, get_state_from_address

    def kilobytes() -> np.ndarray:
        stored = get_memory_info_reply(get_state_from_address()).store_stats.object_store_bytes_used
        return np.array([resident_bytes(), stored]) // 1000

    for size, batches in (16, effort.pick(100_000, 100)), (2**18, effort.pick(3000, 10)):
        with ExitStack() as stack:
            step, seen = stepped(stack, Synthetic, 2, batch_size=1, env_args=(0.0, size)), []
            for count in (batches // 6, batches):  # the first warms up
                for _ in range(count):
                    step()
                seen.append(kilobytes())
        driver, store = seen[1] - seen[0]
        yield [
            f"{batches:,} batches of {size:,} bytes",
            f"the driver grows {driver} kB, the object store {store} kB",
            verdict("under 2 MB", max(driver, store) < 2000),
        ]


def model(effort: Effort) -> list[str]:
    """Fits the model in docs/scaling.md to two extremes, and checks it on other cases."""

    def seconds_a_step(cost: float, size: int) -> tuple[float, float]:
        """By the clock, and of the driver's CPU."""
        with ExitStack() as stack:
            step = stepped(stack, Synthetic, 1, num_workers=1, env_args=(cost, size))
            began, cpu = time.perf_counter(), time.process_time()
            wall = 1 / compare({0: timer(step)}, effort.seconds(2)).rate(0).median
            return wall, wall * (time.process_time() - cpu) / (time.perf_counter() - began)

    round_trip, driver = seconds_a_step(0.0, 16)
    per_byte = (seconds_a_step(0.0, 2**22)[0] - round_trip) / 2**22
    errors = [
        seconds_a_step(cost, size)[0] / (cost + round_trip + size * per_byte)
        for cost, size in MODEL_CASES
    ]
    return [
        "[The model](scaling.md#a-model-of-throughput) of central rollouts",
        f"`r` = {round_trip * 1e6:.0f} µs, `d` = {driver * 1e6:.0f} µs, "
        f"`B` = {number(1e-9 / per_byte)} GB/s; steps take {extremes(errors)} times what it says",
    ]


def collecting(effort: Effort) -> Iterator[list[str]]:
    for env in REAL_ENVS:
        found = beside_two_loops(env, effort, backend="ray")
        local, central = (found.ratio(where, TWO_LOOPS) for where in ("local", "central"))
        yield [
            f"Collecting on 16 {env}",
            f"{quartiles(local)} of two loops; {number(central.median)} with central rollouts",
            at_least(local.median, 0.85),
        ]


def measure(effort: Effort) -> Block:
    if reason := ray_sandbox.why_unavailable():
        raise OSError(reason)
    require("ray", "mujoco", "imageio", "box2d", "pygame-ce")
    command = [sys.executable, "-m", __name__, *effort.pick([], ["--quick"])]
    ray_sandbox.run(command, check=True)
    return Block(RESULT.read_text("utf-8"))


if __name__ == "__main__":
    chosen = Effort(quick="--quick" in sys.argv)
    with ray_sandbox.cluster():
        rows = [*collecting(chosen), *speed(chosen), *memory(chosen), model(chosen)]
        rows += rollout_model.rows(chosen)
    RESULT.write_text(table(["On Ray", "Result", "Target"], rows), "utf-8")
