"""`train --seeds`, and `plot`."""

import json
import shutil
import signal
import threading
import time
from dataclasses import replace
from xml.etree import ElementTree

import numpy as np
import pytest
from PIL import Image
from small_runs import SMALL_FLAGS, assert_same_tensors, log, opened, start, train, wait_until

from puffer.cli import summaries
from puffer.reporting import plot
from puffer.reporting.intervals import interval
from puffer.util.spawn import spawn


def test_seeds_are_the_runs_that_each_seed_gives_alone(cli):
    words = ("train", "pendulum", *SMALL_FLAGS, "--train.total-timesteps=128", "--json")
    group = json.loads(cli(*words, "--seeds", "3", "--seed", "4")[1])
    assert [run["seed"] for run in group["seeds"]] == [4, 5, 6]
    scores = [run["eval_return"] for run in group["seeds"]]
    half = 4.302653 * np.std(scores, ddof=1) / np.sqrt(3)
    assert group["eval_return"] == pytest.approx(np.mean(scores))
    assert group["interval"] == pytest.approx(np.mean(scores) + np.array([-half, half]))
    alone = json.loads(cli(*words, "--seed", "6")[1])
    assert_same_tensors(alone["checkpoint"], group["seeds"][2]["checkpoint"])
    assert "several runs" in cli("eval", group["run"])[2]


def test_the_summary_of_seeds_has_their_interval_and_how_many_reached_the_target(tmp_path):
    run = train("cartpole", updates=1)
    runs = {seed: replace(run, eval_return=score) for seed, score in [(4, 1.0), (5, 3.0)]}
    assert summaries.seeds_as_text("cartpole", tmp_path, runs, 3).splitlines()[:3] == [
        "Trained cartpole with seeds 4 to 5",
        "  return  2 ± 12.7 (95% interval; from 1 to 3)",
        "  target  3: reached by 1 of 2",
    ]
    assert "  return  1\n  saved" in summaries.seeds_as_text("", tmp_path, {4: runs[4]}, None)


def test_a_mistake_under_seeds_is_reported_once_and_leaves_no_run(cli, tmp_path):
    status, _, err = cli("train", "cartpol", "--seeds", "3")
    assert (status, err.count("\n"), list(tmp_path.glob("runs/*"))) == (2, 1, [])


def test_a_bug_under_seeds_comes_with_its_traceback_and_a_crash_names_the_seed(cli, tmp_path):
    (tmp_path / "buggy.py").write_text("""
import gymnasium, puffer.training.seeds
def make():
    puffer.training.seeds.replace = lambda run, **changes: {}["planted"]
    return gymnasium.make("CartPole-v1")
""")
    words = ["--seeds=1", "--vec.backend=serial", *SMALL_FLAGS, "--train.total-timesteps=64"]
    process = start("train", "buggy:make", *words, cwd=tmp_path)
    err = process.communicate(timeout=60)[1]
    assert process.returncode == 1 and "buggy.py" in err and "planted" in err
    status, _, err = cli("train", "fragile_envs:Fragile", *words)
    assert status == 1 and "trained seed 0 was killed by SIGKILL" in err


def test_a_signal_saves_the_seeds_in_progress_and_starts_no_more(tmp_path):
    words = ["cartpole", "--seeds=500", "--out=all", "--train.total-timesteps=1e12", *SMALL_FLAGS]
    process = start("train", *words, "--train.checkpoint-interval=0", cwd=tmp_path)
    wait_until((tmp_path / "all/seed-0/run.json").exists, process)
    process.send_signal(signal.SIGTERM)
    process.communicate(timeout=60)
    assert process.returncode == 143
    assert opened(tmp_path / "all/seed-0/checkpoint.safetensors")[0]["progress"]["steps"] > 0
    assert not (tmp_path / "all/seed-499").exists()


def test_a_second_ctrl_c_ends_a_seed_whose_env_is_stuck(cli, tmp_path, monkeypatch):
    def press_twice():
        while not (tmp_path / "all/seed-0/run.json").exists():
            time.sleep(0.01)
        for _ in range(2):
            signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
            time.sleep(0.5)

    def noted_spawn(*arguments, **options):
        children.append(spawn(*arguments, **options))
        return children[-1]

    children = []
    monkeypatch.setattr("puffer.util.jobs.spawn", noted_spawn)
    monkeypatch.setattr("puffer.training.callbacks._ECHO_SECONDS", -1)
    threading.Thread(target=press_twice, daemon=True).start()
    stuck = ["fragile_envs:Fragile", "--env.how=hang", "--vec.backend=serial"]
    assert cli("train", *stuck, "--seeds=1", "--out=all")[0] == 130
    assert [child.exit_code() for child in children] == [-signal.SIGKILL]


@pytest.mark.parametrize(
    ("count", "t"), [(2, 12.7062), (5, 2.77645), (10, 2.26216), (101, 1.98397)]
)
def test_the_interval_is_students(count, t):
    samples = np.arange(count) ** 2.0
    half = t * samples.std(ddof=1) / np.sqrt(count)
    assert interval(samples) == pytest.approx((samples.mean(), half), rel=1e-4)


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("runs")
    for seed in (1, 2):
        train("cartpole", folder / "seeds" / str(seed), 5, seed=seed, learning_rate=0.01)
    train("cartpole", folder / "other", 5, learning_rate=0.02)
    return folder


def test_seeds_share_a_band_and_other_settings_get_a_line(cli, runs, tmp_path):
    assert cli("plot", str(runs / "seeds"), str(runs / "other"), "--out", "a.svg")[0] == 0
    words = set(ElementTree.parse(tmp_path / "a.svg").getroot().itertext())
    assert words >= {
        "cartpole, learning_rate=0.01 (mean of 2 runs, 95% interval)",
        "cartpole, learning_rate=0.02",
        "steps",
        "seconds of training",
    }
    folders = sorted((runs / "seeds").iterdir())
    x, mean, half = plot.band([plot.Curve.read(one, "entropy") for one in folders], "steps")
    last = np.array([float(log(one)[-1]["entropy"]) for one in folders])
    assert (x[0], x[-1], mean[-1], half[-1]) == pytest.approx((64, 320, *interval(last)))


def test_runs_of_one_seed_are_not_averaged_since_their_code_may_differ(runs, tmp_path):
    again = shutil.copytree(runs / "seeds", tmp_path / "edited")
    folders = [*sorted((runs / "seeds").iterdir()), *sorted(again.iterdir())]
    groups = plot.experiments([plot.Curve.read(one, "entropy") for one in folders])
    assert {label: [curve.folder for curve in group] for label, group in groups.items()} == {
        "cartpole": folders[:2],
        "cartpole, … (edited/1)": folders[2:],
    }


def test_a_png_goes_into_the_runs_folder(cli, runs):
    assert cli("plot", str(runs / "other"), "--metric", "approx_kl")[0] == 0
    assert Image.open(runs / "other" / "plot.png").format == "PNG"


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--metric", "entrpy"], "did you mean entropy?"),
        (["--metric", "eval_return"], "no value of eval_return"),
        (["--out", "a.jpg"], ".png or .svg"),
        (["nowhere"], "no run's folder at nowhere"),
        (["."], "no run with a metrics.csv"),
    ],
)
def test_a_plot_that_cannot_be_drawn_says_why(cli, runs, words, message):
    status, _, err = cli("plot", str(runs), *words)
    assert status == 2
    assert message in err
