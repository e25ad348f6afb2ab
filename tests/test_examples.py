"""Runs the scripts under examples/ briefly. Each ends by printing a number."""

import base64
import re
import runpy
import subprocess
import sys
from functools import partial
from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient

import puffer

EXAMPLES = Path(__file__).parent.parent / "examples"


@pytest.fixture
def run(monkeypatch, capsys):
    """Runs an example in this process, so that torch is imported only once."""
    import torch

    def run_example(name, steps):
        monkeypatch.setattr(sys, "argv", [name, str(steps)])
        runpy.run_path(str(EXAMPLES / name), run_name="__main__")
        return float(capsys.readouterr().out.split()[-1])

    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    yield run_example
    torch.set_num_threads(threads)


def test_ppo_in_one_file_learns(run):
    assert run("ppo.py", 80_000) > 150  # random play lasts 22 steps


def test_sac_in_one_file_learns(run):
    assert run("sac.py", 14_400) > -600  # random play earns -1200, and a good policy -150


def test_ppo_learns_to_outlast_random_play(run):
    assert run("sb3_ppo.py", 8000) > 60


def test_dqn_learns_to_outlast_random_play(run):
    assert run("sb3_dqn.py", 16_000) > 60  # random play lasts 22 steps, and 8 seeds gave over 100


@pytest.mark.exhaustive
def test_sac_learns_to_swing_the_pendulum_up(run):
    assert run("sb3_sac.py", 9600) > -600  # random play earns -1200, and a good policy -150


def test_torchrl_collects_episodes_as_long_as_random_play_gives(run):
    assert 20 < run("torchrl_collect.py", 32_768) < 28


def test_a_pufferlib_program_with_no_main_guard_runs_with_only_its_imports_changed():
    command = [sys.executable, EXAMPLES / "from_pufferlib.py"]
    output = subprocess.run(command, check=True, capture_output=True, text=True, timeout=120).stdout
    assert output == f"total reward: {100 * (8 + 1024)}\n"


def test_only_the_curious_car_reaches_the_flag():
    train = runpy.run_path(str(EXAMPLES / "curiosity.py"))["train"]
    assert train(is_curious=False) <= 0 and train() > 90


def test_the_curriculum_reaches_its_longest_corridor(run):
    assert run("curriculum.py", 1_000_000) > 0.9


def test_trained_hunters_catch_random_prey(run, monkeypatch):
    monkeypatch.setattr(puffer, "train", partial(puffer.train, compile=False))  # a long build
    assert run("teams.py", 60_000) > 7  # random hunters earn 4, give or take 1


def test_the_exported_courier_delivers(run):
    assert run("deploy_onnx.py", 60_000) > 0.9


def test_the_notebook_compiles_trains_and_shows_a_curve_and_a_video(tmp_path):
    notebook = nbformat.read(EXAMPLES / "compile_and_train.ipynb", as_version=4)
    NotebookClient(notebook, timeout=200).execute(cwd=tmp_path)
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", ())]
    compiled, run, score, video = (one.data for one in outputs if "execution_count" in one)
    assert compiled["text/plain"] == "True" and re.search("<svg|<img", run["text/html"])
    assert float(score["text/plain"].split()[1]) > 4.5
    assert base64.b64decode(video["image/gif"]).startswith(b"GIF")
