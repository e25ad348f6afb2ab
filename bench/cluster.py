"""The Ray backend on one node with 2 actors. The targets are for 2 cores. Linux only.

Usage: python bench/cluster.py speed|memory|model. Exits with 1 if a target is missed.
"""

import os
import sys
import time
from contextlib import ExitStack, closing
from pathlib import Path

import gymnasium
import numpy as np

import puffer
from puffer.vector.measure import compare, stepper
from puffer.vector.peers import plain_loop

sys.path.append(str(Path(__file__).parent.parent / "tests"))
import ray_sandbox

STEPS, WARM_UP, ALLOWED_KB = 100_000, 10_000, 2048


def made(stack, env, num_envs, backend="ray", num_workers=2, **settings):
    envs = puffer.make(
        env, num_envs, backend=backend, num_workers=num_workers, copy=False, **settings
    )
    return stack.enter_context(envs)


def speed():
    with ExitStack() as stack:
        loop = plain_loop(stack.enter_context(closing(gymnasium.make("CartPole-v1"))))
        ours = stepper(made(stack, "CartPole-v1", 256, batch_size=128))
        cartpole = compare({"peer": loop, "ray": ours}, seconds=4, rounds=9)
    with ExitStack() as stack:
        steppers = {
            name: stepper(made(stack, "Hopper-v5", 32, backend))
            for name, backend in [("peer", "multiprocessing"), ("ray", "ray")]
        }
        hopper = compare(steppers, seconds=4, rounds=9)
    missed = False
    for what, rates, target in [
        ("256 CartPole-v1, send and recv, over a plain loop", cartpole, 1.2),
        ("32 Hopper-v5, over Multiprocessing", hopper, 0.75),
    ]:
        ratio = rates["ray"] / rates["peer"]
        missed |= ratio < target
        verdict = "ok" if ratio >= target else "MISSED"
        print(f"{what}: {ratio:.2f} ({rates['ray']:,.0f} steps/s)   target {target}   {verdict}")
    return missed


class Synthetic(gymnasium.Env):
    """Uses `seconds` of CPU a step, and observes `size` bytes."""

    action_space = gymnasium.spaces.Discrete(2)

    def __init__(self, seconds, size):
        self.seconds, self.observation = seconds, np.zeros(size, np.uint8)
        self.observation_space = gymnasium.spaces.Box(0, 255, (size,), np.uint8)

    def reset(self, *, seed=None, options=None):
        return self.observation, {}

    def step(self, action):
        end = time.thread_time() + self.seconds
        while time.thread_time() < end:
            pass
        return self.observation, 0.0, False, False, {}


def memory():
    """Growth in kB. Ray stores only large messages, so a shorter run has those."""
    from ray._private.internal_api import get_memory_info_reply, get_state_from_address

    def sizes():
        stored = get_memory_info_reply(get_state_from_address()).store_stats.object_store_bytes_used
        pages = int(Path("/proc/self/statm").read_text().split()[1])  # after those imports
        return np.array([pages * os.sysconf("SC_PAGE_SIZE"), stored]) // 1024

    missed = False
    for size, warm_up, steps in [(16, WARM_UP, STEPS), (2**18, 500, 3000)]:
        with ExitStack() as stack:
            layout = {"batch_size": 1, "env_args": (0.0, size)}
            step, seen = stepper(made(stack, Synthetic, 2, **layout)), []
            for count in (warm_up, steps):
                for _ in range(count):
                    step()
                seen.append(sizes())
        driver, store = seen[1] - seen[0]
        missed |= max(driver, store) > ALLOWED_KB
        print(f"{steps:,} batches of {size:,} bytes: driver {driver:+} kB, store {store:+} kB")
    return missed


def model():
    """Fits the model in docs/scaling.md to two extremes, and checks it on other cases."""

    def seconds_a_step(cost, size):
        with ExitStack() as stack:
            step = stepper(made(stack, Synthetic, 1, num_workers=1, env_args=(cost, size)))
            began, cpu = time.perf_counter(), time.process_time()
            wall = 1 / compare({0: step}, seconds=2)[0]
            return wall, wall * (time.process_time() - cpu) / (time.perf_counter() - began)

    round_trip, driver = seconds_a_step(0.0, 16)
    per_byte = (seconds_a_step(0.0, 2**22)[0] - round_trip) / 2**22
    print(f"round trip {round_trip * 1e6:.0f} us, of which the driver's CPU {driver * 1e6:.0f} us")
    print(f"bytes: {1e-6 / per_byte:,.0f} MB/s")
    for cost, size in [(1e-3, 16), (10e-3, 16), (1e-3, 2**16), (4e-3, 2**20)]:
        expected, measured = cost + round_trip + size * per_byte, seconds_a_step(cost, size)[0]
        print(
            f"step {cost * 1e3:4.0f} ms, {size:>9,} bytes: "
            f"model {expected * 1e3:5.2f} ms, measured {measured * 1e3:5.2f} ms"
        )
    return False


if __name__ == "__main__":
    measures = {"speed": speed, "memory": memory, "model": model}
    if len(sys.argv) != 2 or sys.argv[1] not in measures:
        sys.exit(__doc__)
    ray_sandbox.enter()
    with ray_sandbox.cluster():
        sys.exit(bool(measures[sys.argv[1]]()))
