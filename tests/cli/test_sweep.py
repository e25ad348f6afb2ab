import csv
import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
from PIL import Image

SHORT = ("--confirm", "1", "--train.total-timesteps", "20k", "--train.eval-episodes", "8")


def rows(folder):
    return list(csv.DictReader(Path(folder, "trials.csv").read_text().splitlines()))


def test_a_killed_sweep_resumes_and_its_winner_trains(cli):
    words = ["sweep", "cartpole", *SHORT, "--jobs", "1", "--train.horizon", "16"]
    command = [sys.executable, "-m", "puffer", *words, "--trials", "1000"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as killed:
        trials = (line for line in killed.stderr if line.startswith("trial "))
        early = [next(trials), next(trials)]
        killed.kill()
        early += trials  # which ends only once its runner has too
    status, out, err = cli(*words, "--trials", str(len(early) + 3), "--json")
    summary = json.loads(out)
    assert status == 0 and "resuming" in err and "trial 0:" not in err
    table = rows(summary["sweep"])
    assert summary["trials"] == len(table) == len(early) + 3 and summary["failed"] == 0
    assert f"return {float(table[0]['score']):.4g} after" in early[0]
    assert "train.gamma" in table[0] and "train.horizon" not in table[0]
    assert Image.open(summary["plot"]).format == "PNG"

    winner, flags = summary["finalists"][0], ("--config", summary["config"], "--json")
    out = cli("train", "cartpole", *flags, "--seed", "1000000000")[1]  # the first fresh seed
    assert json.loads(out)["eval_return"] == winner["eval_return"]
    status, _, err = cli(*words, "--out", summary["sweep"], "--objective", "time")
    assert status == 2 and "other settings or ranges" in err


def test_trials_that_raise_or_crash_are_recorded_and_the_sweep_goes_on(cli):
    Path("moody.py").write_text("""
import os, gymnasium
def make(mood="fine"):
    if mood == "crash": os._exit(7)
    assert mood != "raise", "a bad mood"
    return gymnasium.make("CartPole-v1")
""")
    Path("moods.toml").write_text('[sweep.env]\nmood = ["fine", "crash", "raise"]')
    flags = ["--train.total-timesteps", "1", "--vec.num-envs", "2", "--train.eval-episodes", "2"]
    flags += ["--confirm", "1", "--jobs", "1", "--trials", "7", "--config", "moods.toml"]
    status, out, _ = cli(
        "sweep", "moody:make", *flags, "--out", "moods", "--storage", "sqlite:///db"
    )
    assert status == 0 and "7 trials" in out and "--config moods/best.toml" in out
    endings = {row["env.mood"]: f"{row['state']} {row['error']}" for row in rows("moods")}
    assert endings["fine"] == "complete " and "a bad mood" in endings["raise"]
    assert "Traceback" in endings["raise"]
    assert endings["crash"] == "fail the trial's process exited with code 7"
    assert os.path.exists("db") and not os.path.exists("moods/study.db")


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["cartpol"], "did you mean cartpole"),
        (["cartpole", "--trials", "0"], "--trials must be"),
        (["CartPole-v0", "--objective", "time"], "--info.target-return"),
        (["cartpole", "--train.eval-episodes", "0"], "cannot be 0"),
        (["cartpole", "--gpus", "1"], "--address"),
        (["cartpole", "--storage", "nonsense"], "cannot open"),
    ],
)
def test_a_mistake_exits_2_and_leaves_no_folder(cli, words, message):
    status, _, err = cli("sweep", *words)
    assert status == 2 and message in err and not list(Path().glob("runs/*"))
