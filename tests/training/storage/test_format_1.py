"""format_1/ is a run as format version 1 wrote it. It must stay usable, so never write it again."""

import shutil
import tomllib
from pathlib import Path

import numpy as np
from runs import log, opened

import puffer
from puffer.training.reporting import plot
from puffer.training.settings import config_files
from puffer.training.settings.config import Config
from puffer.training.storage import checkpoint

RUN = Path(__file__).with_name("format_1")


def test_its_checkpoint_loads_whole_and_acts_as_it_did():
    description, tensors = opened(RUN / "checkpoint.safetensors")
    saved = checkpoint.read(RUN / "checkpoint.safetensors")
    loaded = {f"policy.{name}": weight for name, weight in saved.policy._weights.items()}
    loaded |= {
        f"normalizer.{name}": value for name, value in vars(saved.policy._normalizer).items()
    }
    loaded |= {f"state.{name}": array for name, array in saved.state.items()}
    loaded["envs.snapshot"] = np.frombuffer(saved.snapshot, np.uint8)
    np.testing.assert_equal(loaded, tensors)
    assert (saved.env, saved.progress) == ("cartpole", description["progress"])
    rows = np.array([[0.1, -0.5, 0.05, 0.7], [0, 0.3, -0.1, -1]], np.float32)
    logits = saved.policy._outputs(rows, saved.policy.initial_state(2), None)
    np.testing.assert_allclose(logits, [[0.365405, 0.334593], [0.083369, 0.060335]], atol=1e-5)


def test_every_setting_in_its_config_still_applies():
    config = config_files.apply_file(Config(), RUN / "config.toml", "cartpole")
    assert config == checkpoint.read(RUN / "checkpoint.safetensors").config
    again = tomllib.loads(config_files.as_toml(config))
    for section, entries in tomllib.loads((RUN / "config.toml").read_text()).items():
        assert entries.items() <= again[section].items()


def test_it_resumes_and_plots(tmp_path):
    folder = shutil.copytree(RUN, tmp_path / "run")
    run = puffer.train(resume=folder)
    assert (run.folder, run.steps) == (folder, 192)
    assert all(old.items() <= new.items() for old, new in zip(log(RUN), log(folder), strict=False))
    assert opened(run.checkpoint)[1]["state.optimizer.steps"] == 12
    assert plot.Curve.read(folder, "entropy").x["steps"].tolist() == list(range(32, 193, 32))
