"""`train`, `eval` and `list` as a user meets them."""

import json
import os
import subprocess
import sys

import pytest

import puffer
from puffer.cli import COMMANDS

QUICK = ("--train.total-timesteps", "10k")


def test_train_reports_a_run_that_eval_scores_the_same(cli):
    status, out, _ = cli("train", "pendulum", "--seed", "3", "--json", *QUICK)
    run = json.loads(out)
    assert (status, run["learner"], run["device"], run["target_return"]) == (
        0,
        "native",
        "cpu",
        -180,
    )
    assert run["steps_per_second"] == pytest.approx(run["steps"] / run["seconds"])
    for source in ("latest", run["run"], run["checkpoint"]):
        scores = json.loads(cli("eval", source, "--json")[1])
        assert (scores["mean_return"], scores["episodes"]) == (run["eval_return"], 100)
    assert (
        json.loads(cli("eval", "--env", "Pendulum-v1", "--episodes", "3", "--json")[1])["episodes"]
        == 3
    )


def test_eval_says_which_run_was_the_latest(cli):
    for out in ("runs/older", "elsewhere"):
        cli("train", "cartpole", "--out", out, *QUICK)
    assert cli("eval")[1].endswith("policy: runs/older/checkpoint.safetensors\n")


def test_flags_override_the_file_which_overrides_the_tuned_settings(cli, tmp_path):
    (tmp_path / "my.toml").write_text(
        "[train]\nhorizon = 5\ntotal_timesteps = 1\n[vec]\nnum_envs = 7"
    )
    words = ("--config", "my.toml", "--vec.num_envs=3", "--env.max-steps", "4", "--json")
    run = json.loads(cli("train", "cartpole", *words)[1])
    assert (run["steps"], run["eval_return"], run["target_return"]) == (15, 4, 475)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("trian cartpole", "did you mean train?"),
        ("train", "needs an env"),
        ("train cartpol", "did you mean cartpole?"),
        ("train cartpole --train.learning-rat 1", "did you mean --train.learning-rate?"),
        ("train cartpole --train.hidden-size 8", "did you mean --policy.hidden-size?"),
        ("train cartpole --learning-rate 1", "did you mean --train.learning-rate?"),
        ("train cartpole --train.vf-clip-coef 1", "train ENV --help"),
        ("train cartpole --lr 1", "did you mean --train.learning-rate?"),
        ("train cartpole --train.n-epochs 1", "did you mean --train.update-epochs?"),
        ("train envs/maze.py:Maze", "as in envs.maze:NAME"),
        ("train maze.py", "as in maze:NAME"),
        ("train cartpole --policy nets.py:Small", "as in nets:NAME"),
        ("train cartpole --train.gamma 1.5", "from 0 to 1"),
        ("train cartpole --train.gamma", "needs a value"),
        ("train cartpole --train.horizon 2.5", "whole number"),
        ("train cartpole --threads 0", "from 1 to"),
        ("train cartpole --env.gravty 3", "did you mean gravity?"),
        ("train cartpole --env.gravity -3", "from 0 to 100"),
        ("train cartpole --vec.num-envs 1e12", "bytes of memory"),
        ("train cartpole --config missing.toml", "missing.toml"),
        ("train CartPole-v1 --env.gravty 3 --vec.backend serial", "no parameter 'gravty'"),
        ("train CartPole-v1 --env.gravty 3 --vec.num-workers 1", "no parameter 'gravty'"),
        pytest.param("train CartPole-v1 --env.size " + "9" * 5000, "too many digits", id="digits"),
        ("train cartpole --info.gymnasium-id \udcff", "not valid UTF-8"),
        ("play CartPole-v1 --env.gravty 3", "no parameter 'gravty'"),
        ("play cartpole --train.gamma 1", "only --env.KEY"),
        ("train cartpole --drop pole", "is an Ocean env"),
        ("eval latest", "no run"),
        ("eval nowhere", "nowhere"),
        ("list --jsno", "did you mean --json?"),
    ],
)
def test_a_mistake_gets_one_line_and_status_2_and_leaves_no_run(cli, tmp_path, words, message):
    status, out, err = cli(*words.split())
    assert (status, out, err.count("\n")) == (2, "", 1)
    assert message in err
    assert not list(tmp_path.glob("runs/*"))


def test_a_header_that_does_not_compile_is_a_mistake(cli, tmp_path, monkeypatch):
    monkeypatch.setenv("PUFFER_CACHE", str(tmp_path))
    (tmp_path / "prose.h").write_text("This is not C.")
    status, _, err = cli("train", "prose.h")
    assert status == 2
    assert err.startswith("error: the C compiler failed") and "prose.h:1" in err


@pytest.mark.parametrize("error", ["ValueError", "TypeError"])
def test_a_bug_gives_its_traceback_and_status_1(tmp_path, error):
    script = (
        "import runpy, puffer.ocean.catalog\n"
        f"def planted(name): raise {error}('a bug')\n"
        "puffer.ocean.catalog.summary = planted\n"
        "runpy.run_module('puffer', run_name='__main__')"
    )
    result = subprocess.run(
        [sys.executable, "-c", script, "list"], cwd=tmp_path, capture_output=True, text=True
    )
    assert result.returncode == 1
    assert result.stderr.startswith("Traceback")
    assert result.stderr.endswith(f"in planted\n{error}: a bug\n")


def test_output_survives_a_terminal_that_has_only_ascii(tmp_path):
    result = subprocess.run(
        [sys.executable, "-m", "puffer", "new", "café"],
        cwd=tmp_path,
        env=os.environ | {"PYTHONIOENCODING": "ascii"},
        capture_output=True,
        text=True,
    )
    assert result.returncode == 0, result.stderr
    assert result.stdout.startswith(r"Wrote caf\xe9.h")


def test_a_failed_run_exits_1(cli):
    flags = ("--train.normalize-rewards", "false", "--train.reward-scale", "1e12")
    status, _, err = cli(
        "train",
        "pendulum",
        *flags,
        "--train.learning-rate",
        "10",
        "--train.vf-coef",
        "1000",
        "--policy.num-layers",
        "16",
    )
    assert status == 1
    assert "diverged" in err


def test_help_shows_the_settings_that_an_env_would_get(cli):
    said = cli("train", "cartpole", "--train.horizon=7", "--env.max-steps=9", "--help")[1]
    assert "--train.horizon 7 " in said and "--env.max-steps 9 " in said
    said = cli("train", "Maze-v0", "--drop=b", "--drop=a", "--env.size=3", "--help")[1]
    assert "--policy.drop a,b " in said and "--env.size 3\n" in said


def test_list_names_every_env(cli):
    assert [
        env["name"] for env in json.loads(cli("list", "--json")[1])["envs"]
    ] == puffer.ocean.names()
    assert all(name in cli("list")[1] for name in puffer.ocean.names())


@pytest.mark.parametrize("command", COMMANDS)
def test_every_command_has_help(cli, command):
    assert command in cli("--help")[1]
    status, out, _ = cli(command, "--help")
    assert status == 0
    assert out.startswith(f"usage: puffer {command}")
    assert cli("help", command)[1] == out


@pytest.mark.parametrize(
    ("words", "unwanted"),
    [
        (["--help"], {"numpy", "tomli"}),
        (["list"], {"numpy", "charset_normalizer"}),
        (["train", "cartpole", *QUICK], {"torch", "charset_normalizer", "yaml"}),
    ],
)
def test_a_command_does_not_import_what_it_does_not_need(tmp_path, words, unwanted):
    script = (
        f"import sys, puffer.cli; assert puffer.cli.main({words}) == 0;"
        f"assert not {unwanted} & set(sys.modules)"
    )
    result = subprocess.run(
        [sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True
    )
    assert result.returncode == 0, result.stderr


@pytest.mark.parametrize(
    ("variables", "message"),
    [
        ({"CC": '"cc'}, "cannot read $CC"),
        ({"CFLAGS": '"-O1'}, "cannot read $CFLAGS"),
        ({"CC": "no-such-compiler"}, "was not found"),
        ({"RANK": "first", "WORLD_SIZE": "1", "MASTER_ADDR": "localhost"}, "$RANK must be"),
    ],
)
def test_a_mistake_in_the_environment_gets_status_2(cli, monkeypatch, variables, message):
    cli("new", "maze")
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    status, _, err = cli("train", "maze.h")
    assert (status, message in err) == (2, True)
