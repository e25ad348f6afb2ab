import os
import subprocess
import sys
import time

import numpy as np
import pytest
from ocean import fixtures

from puffer.ocean.lockstep import compare

on_linux = pytest.mark.skipif(sys.platform != "linux", reason="counts threads in /proc")


def stepped(num_envs, threads):
    envs = fixtures.make("cartpole", num_envs, threads=threads)
    envs.reset()
    for _ in range(6):
        envs.step(np.zeros(num_envs, int))
    return envs


def test_more_threads_than_cores_give_the_same_bytes_across_sleeps():
    alone, threaded = stepped(1000, 1), stepped(1000, 16)
    for _ in range(5):
        compare(alone, threaded, 20, "between 1 thread and 16")
        time.sleep(0.01)


@on_linux
def test_closing_or_dropping_envs_ends_their_threads():
    before = set(os.listdir("/proc/self/task"))
    for index in range(200):
        envs = stepped(256, 3)
        assert len(set(os.listdir("/proc/self/task")) - before) >= 2
        if index % 2:
            envs.close()
    deadline = time.monotonic() + 5  # a joined thread leaves /proc a moment later
    while set(os.listdir("/proc/self/task")) - before and time.monotonic() < deadline:
        time.sleep(0.01)
    assert set(os.listdir("/proc/self/task")) <= before


@on_linux
@pytest.mark.no_sanitizer  # under which no env is quick
def test_a_few_quick_envs_start_no_thread_by_default():
    before = set(os.listdir("/proc/self/task"))
    with stepped(128, None):
        assert set(os.listdir("/proc/self/task")) <= before


def test_idle_threads_sleep():
    with stepped(256, 4):
        time.sleep(0.05)
        began = time.process_time()
        time.sleep(0.2)
        assert time.process_time() - began < 0.1


@pytest.mark.parametrize("pause", [0, 0.05], ids=["spinning", "asleep"])
def test_threaded_envs_go_on_in_both_processes_after_a_fork(pause):
    script = f"""
import os, time, puffer
from puffer.ocean.lockstep import compare
alone, threaded = (puffer.make("cartpole", 500, threads=n, seed=0) for n in (1, 3))
alone.reset(), threaded.reset()
compare(alone, threaded, 20, "before the fork")
time.sleep({pause})
child = os.fork()
compare(alone, threaded, 20, "after the fork")
threaded.close()
os._exit(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) if child else 0)
"""
    assert subprocess.run([sys.executable, "-c", script], timeout=60).returncode == 0
