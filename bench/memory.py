"""Resident memory over a million steps of an env with infos. Linux only.

Usage: python bench/memory.py. Exits with 1 if any process grows by more than 1 MB.
"""

import os
import sys
from pathlib import Path

import gymnasium

import puffer
from puffer.vector.measure import stepper

STEPS, WARM_UP, ALLOWED_KB = 1_000_000, 50_000, 1024


def creator():
    return gymnasium.wrappers.RecordEpisodeStatistics(gymnasium.make("CartPole-v1"))


def resident_kb(pid):
    pages = int(Path(f"/proc/{pid}/statm").read_text().split()[1])
    return pages * os.sysconf("SC_PAGE_SIZE") // 1024


def growth(backend):
    with puffer.make(creator, 8, backend=backend) as envs:
        workers = [] if backend == "serial" else envs._crew.workers
        pids = [os.getpid(), *(worker.process.pid for worker in workers)]
        step, sizes = stepper(envs), []
        for steps in (WARM_UP, STEPS):
            for _ in range(steps // envs.num_envs):
                step()
            sizes.append([resident_kb(pid) for pid in pids])
    grown = [after - before for before, after in zip(*sizes, strict=True)]
    print(f"{backend}: the parent and each worker grew by {grown} kB")
    return max(grown)


if __name__ == "__main__":
    sys.exit(max(growth("serial"), growth("multiprocessing")) > ALLOWED_KB)
