"""format_2/ holds a run as format version 2 wrote it. It must stay usable: never rewrite it.

It has origins, a variance far below 1e-8, and an action range over 1e9. Beside it,
meter.safetensors has its policy's actions, and its weights after resuming it to its end.
"""

import shutil
from pathlib import Path

import gymnasium
import numpy as np
import safetensors.numpy
from gymnasium.spaces import Box, Dict
from small_runs import opened

import puffer
from puffer.runs import checkpoint

FOLDER = Path(__file__).with_name("format_2")
RUN = FOLDER / "meter"


class Meter(gymnasium.Env):
    observation_space = Dict(
        charge=Box(0, 1e-11, (1,)),
        clock=Box(0, 2**62, (1,), np.int64),
        level=Box(0, 2e9, (1,), np.float64),
    )
    action_space = Box(0, 4e9, (1,))

    def observe(self):
        level = [1e9 + self.age % 3 / 8]
        return {"charge": [self.age % 2 * 1e-12], "clock": [2**60 + self.age], "level": level}

    def reset(self, *, seed=None, options=None):
        self.age = 0
        return self.observe(), {}

    def step(self, action):
        self.age += 1
        return self.observe(), -abs(float(action[0]) / 1e9 - self.age), self.age == 5, False, {}


def recorded():
    return safetensors.numpy.load_file(FOLDER / "meter.safetensors")


def test_the_checkpoint_loads_whole(tmp_path):
    path = RUN / "checkpoint.safetensors"
    checkpoint.write(tmp_path / "again", checkpoint.read(path))
    (description, tensors), (again, same) = opened(path), opened(tmp_path / "again")
    np.testing.assert_equal(same, tensors)
    assert description["format_version"] == 2
    assert description["spaces"]["origins"] == [[], [2**60], [1e9]]
    assert description["spaces"].items() <= again["spaces"].items()
    assert description["progress"] == again["progress"]


def test_the_policy_acts_as_it_did():
    actions = puffer.load(RUN).act(recorded()["obs"], deterministic=True)
    np.testing.assert_allclose(actions, recorded()["actions"], atol=1e5)


def test_the_run_resumes_to_the_weights_that_it_did(tmp_path):
    run = puffer.train(Meter, resume=shutil.copytree(RUN, tmp_path / "run"))
    before, after = (opened(path / "checkpoint.safetensors")[1] for path in (RUN, run.folder))
    names, then = [key for key in after if key.startswith("policy.")], recorded()
    moved = np.concatenate([(then[f"resumed.{key}"] - before[key]).ravel() for key in names])
    missed = np.concatenate([(then[f"resumed.{key}"] - after[key]).ravel() for key in names])
    assert np.linalg.norm(missed) < 0.01 * np.linalg.norm(moved)  # CPUs round differently
