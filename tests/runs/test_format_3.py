"""format_3/ has a run with teams, and replay_1/ one with a replay buffer. Never rewrite them.

Beside a run NAME, NAME.safetensors has its policies' actions, and its weights after resuming it to
its end.
"""

import shutil
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy
from small_runs import opened

import puffer
from puffer.runs import checkpoint

TEAMS, SAC = Path(__file__).parent / "format_3/teams", Path(__file__).parent / "replay_1/sac"


def recorded(run):
    return safetensors.numpy.load_file(run.with_suffix(".safetensors"))


@pytest.mark.parametrize(("run", "version"), [(TEAMS, 3), (SAC, 2)])
def test_the_checkpoint_loads_whole(run, version, tmp_path):
    path = run / "checkpoint.safetensors"
    checkpoint.write(tmp_path / "again", checkpoint.read(path))
    (description, tensors), (again, same) = opened(path), opened(tmp_path / "again")
    np.testing.assert_equal(same, tensors)
    assert (description["format_version"], description["progress"]) == (version, again["progress"])


@pytest.mark.parametrize(("run", "team"), [(TEAMS, "red"), (TEAMS, "blue"), (SAC, None)])
def test_the_policy_acts_as_it_did(run, team):
    policy, then = puffer.load(run, team=team), recorded(run)
    masks, state = then.get("masks"), policy.initial_state(len(then["obs"]))
    for wanted in then[f"actions.{team}"]:
        actions = policy.act(then["obs"], action_masks=masks, state=state, deterministic=True)
        np.testing.assert_allclose(actions, wanted, atol=1e-5)


@pytest.mark.parametrize("run", [TEAMS, SAC])
def test_the_run_resumes_to_the_weights_that_it_did(run, tmp_path, capsys):
    resumed = puffer.train(resume=shutil.copytree(run, tmp_path / "run"))
    before, after = (opened(path / "checkpoint.safetensors")[1] for path in (run, resumed.folder))
    then = {k.removeprefix("resumed."): v for k, v in recorded(run).items() if "resumed." in k}
    moved = np.concatenate([(weight - before[key]).ravel() for key, weight in then.items()])
    missed = np.concatenate([(weight - after[key]).ravel() for key, weight in then.items()])
    assert np.linalg.norm(missed) < 0.01 * np.linalg.norm(moved)  # CPUs round differently
    assert not capsys.readouterr().err
