"""What a second thread gives `cartpole`, as the batch grows."""

import tracemalloc

import puffer
from bench.effort import Effort
from bench.ocean_timer import ocean_timer
from bench.report.cells import at_least, quartiles, table
from bench.report.page import Block
from puffer.vector.measure import compare

TARGETS = {1024: None, 10_240: None, 65_536: 1.7, 102_400: None}


def bytes_used(num_envs: int) -> int:
    tracemalloc.start()
    with puffer.make("cartpole", num_envs) as envs:
        envs.reset()
        used = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    return used


def measure(effort: Effort) -> Block:
    rows = []
    for num_envs, target in TARGETS.items():
        timers = {threads: ocean_timer("cartpole", num_envs, threads) for threads in (1, 2)}
        found = compare(timers, effort.seconds(2.5 if target else 0.8))
        gain, memory = found.ratio(2, 1), f"{bytes_used(num_envs) / 1e6:.2f} MB"
        cells = [quartiles(gain), at_least(gain.median, target)]
        rows.append([f"{num_envs:,}", memory, *cells])
    head = ["`cartpole` envs", "Memory", "Two threads over one", "Target"]
    return Block(table(head, rows))
