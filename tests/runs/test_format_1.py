"""format_1/ holds runs as format version 1 wrote them. They must stay usable: never rewrite them.

Beside a run NAME, NAME.safetensors has what that version then gave: the policy's actions over some
steps of its env, and the weights after resuming the run to its end.
"""

import shutil
import tomllib
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy
from small_runs import log, opened

import puffer
from puffer.config.files import apply_file, as_toml
from puffer.config.settings import Config
from puffer.core.vec_env import engine_of
from puffer.policy.policy import model_of
from puffer.policy.spaces import PolicySpaces
from puffer.reporting import plot
from puffer.runs import checkpoint
from puffer.training.building import build_trainer
from puffer.training.resuming import Resume

FOLDER = Path(__file__).with_name("format_1")
RECORDED = ["torch_lstm", "torch_muon", "frame_stack", "self_play"]
RUNS = ["native_mlp", *RECORDED]


def recorded(name):
    return safetensors.numpy.load_file(FOLDER / f"{name}.safetensors")


@pytest.mark.parametrize("name", RUNS)
def test_a_checkpoint_loads_whole(name):
    description, tensors = opened(FOLDER / name / "checkpoint.safetensors")
    saved = checkpoint.read(FOLDER / name / "checkpoint.safetensors")
    normalizer = saved.model.normalizer.tensors() if saved.model.normalizer else {}
    parts = {"policy": saved.model.weights, "normalizer": normalizer, "state": saved.state}
    loaded = {f"{part}.{key}": array for part in parts for key, array in parts[part].items()}
    if saved.snapshot is not None:
        loaded["envs.snapshot"] = np.frombuffer(saved.snapshot, np.uint8)
    np.testing.assert_equal(loaded, tensors)
    assert (saved.env, saved.progress) == (description["env"], description["progress"])


def test_the_native_mlp_gives_the_logits_that_it_gave():
    model = model_of(puffer.load(FOLDER / "native_mlp"))
    rows = np.array([[0.1, -0.5, 0.05, 0.7], [0, 0.3, -0.1, -1]], np.float32)
    logits = model.forward(rows, model.initial_state(2))[0]["action"]
    np.testing.assert_allclose(logits, [[0.365405, 0.334593], [0.083369, 0.060335]], atol=1e-5)


@pytest.mark.parametrize("name", RECORDED)
def test_a_policy_acts_as_it_did(name):
    policy, then = puffer.load(FOLDER / name), recorded(name)
    state = policy.initial_state(then["obs"].shape[1])
    for step, obs in enumerate(then["obs"]):
        legal = then["action_masks"][step] if "action_masks" in then else None
        actions = policy.act(
            obs, action_masks=legal, state=state, starts=then["starts"][step], deterministic=True
        )
        np.testing.assert_allclose(actions, then["actions"][step], atol=1e-4)
    if "state" in then:
        np.testing.assert_allclose(state, then["state"], atol=1e-5)


@pytest.mark.parametrize("name", RUNS)
def test_every_setting_in_a_config_still_applies(name):
    saved, path = (
        checkpoint.read(FOLDER / name / "checkpoint.safetensors"),
        FOLDER / name / "config.toml",
    )
    config = apply_file(Config(), path, saved.env)
    assert config == saved.config
    again = tomllib.loads(as_toml(config))
    for section, entries in tomllib.loads(path.read_text()).items():
        assert entries.items() <= again[section].items()


def test_self_play_resumes_with_all_of_its_state():
    """Its noise is drawn by row, which format 1's writer did not do, so it goes on differently."""
    resume = Resume.of(FOLDER / "self_play")
    saved, config = resume.saved, resume.config(resume.saved.env)
    with puffer.make(saved.env, config.vec.num_envs, env_kwargs=config.env) as envs:
        trainer = build_trainer(engine_of(envs), config, resume=resume)[0]
        assert trainer.pool.models and trainer.engine.snapshot() == saved.snapshot
        np.testing.assert_equal(trainer.state(), saved.state)
        np.testing.assert_equal(trainer.algorithm.model().weights, saved.model.weights)
        assert trainer.iterate(0.5).stats.steps > 0


@pytest.mark.parametrize("name", [name for name in RECORDED if name != "self_play"])
def test_a_run_resumes_to_the_weights_that_it_did(name, tmp_path, capsys):
    run = puffer.train(resume=shutil.copytree(FOLDER / name, tmp_path / "run"))
    assert ("new episodes begin" in capsys.readouterr().err) == (name == "torch_muon")  # not Ocean
    before, after = (
        opened(path / "checkpoint.safetensors")[1] for path in (FOLDER / name, run.folder)
    )
    names = [key for key in after if key.startswith("policy.")]
    then = recorded(name)
    moved = np.concatenate([(then[f"resumed.{key}"] - before[key]).ravel() for key in names])
    missed = np.concatenate([(then[f"resumed.{key}"] - after[key]).ravel() for key in names])
    assert np.linalg.norm(missed) < 0.01 * np.linalg.norm(moved)  # CPUs round differently


def test_a_resumed_run_keeps_its_log_and_plots(tmp_path):
    stored = FOLDER / "native_mlp"
    folder = shutil.copytree(stored, tmp_path / "run")
    run = puffer.train(resume=folder)
    assert (run.folder, run.steps) == (folder, 192)
    assert all(
        old.items() <= new.items() for old, new in zip(log(stored), log(folder), strict=False)
    )
    assert opened(run.checkpoint)[1]["state.optimizer.steps"] == 12
    assert plot.Curve.read(folder, "entropy").x["steps"].tolist() == list(range(32, 193, 32))


def test_a_resumed_run_keeps_its_fixed_epsilon(tmp_path):
    run = puffer.train(resume=shutil.copytree(FOLDER / "native_mlp", tmp_path / "run"))
    assert checkpoint.read(run.checkpoint).model.normalizer.fixed_epsilon


def test_a_range_of_a_billion_stays_unscaled():
    stored = opened(FOLDER / "frame_stack" / "checkpoint.safetensors")[0]["spaces"]
    spaces = PolicySpaces.from_json(stored | {"low": ["5.0"], "high": ["4e9"]})
    assert (spaces.center, spaces.radius) == ((5,), (1,))
