"""An env that fails on request, and ways to look at the processes that run it."""

import os
import signal
import sys
import threading
import time
from functools import partial
from pathlib import Path

import gymnasium
import numpy as np
from gymnasium.spaces import Box, Discrete

IS_LINUX = sys.platform == "linux"
FAILURES = {
    "raise": lambda: 1 / 0,
    "abort": lambda: os.kill(os.getpid(), signal.SIGKILL),
    "exit": lambda: os._exit(3),
    "sys.exit": lambda: sys.exit(4),
    "hang": lambda: time.sleep(600),
}


class Fragile(gymnasium.Env):
    """Observes (env id, step, a draw made at reset). Action 1 makes it fail, by default."""

    observation_space = Box(0, 2**31, (3,), np.int64)
    action_space = Discrete(2)

    def __init__(self, env_id=0, how="abort", where="action", log=None):
        self.env_id, self.how, self.where, self.log = env_id, how, where, log
        self.pid, self.info, self.delay, self.reward = os.getpid(), {}, 0, 1.0
        self.fail_at("constructor")

    def fail_at(self, where):
        if where == self.where:
            FAILURES[self.how]()

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.fail_at("reset")
        self.state = np.array([self.env_id, 0, self.np_random.integers(2**31)])
        return self.state, {}

    def step(self, action):
        self.fail_at("action" if action else "step")
        time.sleep(self.delay)
        self.state[1] += 1
        return self.state, self.reward, False, False, self.info

    def close(self):
        if self.log and hasattr(self, "state") and self.state[1]:  # a spare env takes no step
            (self.log / str(self.env_id)).touch()


def fragile(count, **arguments):
    return [partial(Fragile, env_id, **arguments) for env_id in range(count)]


def stat(pid):
    """The fields of /proc/PID/stat from the state on, or None if there is no such process."""
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    except (FileNotFoundError, ProcessLookupError):
        return None


def all_end(pids, seconds=20):
    deadline = time.monotonic() + seconds
    while any((fields := stat(pid)) and fields[0] != "Z" for pid in pids):
        if time.monotonic() > deadline:
            return False
        time.sleep(0.02)
    return True


def interrupt_a_step(envs):
    """Press Ctrl-C while the last of three envs is slow to step, and then start again."""
    import pytest  # not at the top, where every worker would wait for it

    envs.reset()
    envs.set_attr("delay", 1.5, indices=2)
    threading.Timer(0.1, os.kill, [os.getpid(), signal.SIGINT]).start()
    with pytest.raises(KeyboardInterrupt):
        envs.step([0, 0, 0])
    envs.set_attr("delay", 0)
    envs.reset()
    assert envs.step([0, 0, 0])[0][:, :2].tolist() == [[0, 1], [1, 1], [2, 1]]


class Mortal(gymnasium.Env):
    """Observes (its step, a draw that names the episode), and pays that step. An episode has 50.

    It fails in its step number `fails_at`, counted over episodes, unless `tomb` names a file that
    exists; it makes that file first. Each step takes `delay` seconds.
    """

    observation_space = Box(0, 2**24, (2,))
    action_space = Discrete(2)

    def __init__(self, fails_at=None, how="abort", tomb=None, delay=0):
        self.fails_at, self.how, self.tomb, self.delay = fails_at, how, tomb, delay
        self.steps, self.network = 0, os.readlink("/proc/self/ns/net") if IS_LINUX else None

    def observe(self):
        return np.array([self.age, self.born], np.float32)

    def reset(self, *, seed=None, options=None):
        self.age, self.born = 0, int.from_bytes(os.urandom(3), "little")
        return self.observe(), {}

    def step(self, action):
        self.steps += 1
        if self.steps == self.fails_at and not (self.tomb and self.tomb.exists()):
            if self.tomb:
                self.tomb.touch()
            FAILURES[self.how]()
        if self.delay:
            time.sleep(self.delay)
        self.age += 1
        return self.observe(), float(self.age), self.age == 50, False, {}


def check_mortal_samples(buffer):
    """Each sample that counts must be a step that a `Mortal` really took. Returns how many do."""
    samples, used = buffer.samples(), buffer.in_use()
    used = used[samples["next"][used] >= -2]  # PF_NEXT_ENDED
    obs, following = samples["obs"][used], samples["next"][used]
    np.testing.assert_array_equal(samples["reward"][used], obs[:, 0] + 1)
    goes_on = following >= 0
    np.testing.assert_array_equal(samples["obs"][following[goes_on]], obs[goes_on] + [1, 0])
    assert (obs[following == -2, 0] == 49).all()
    return len(used)
