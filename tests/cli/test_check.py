import json
import os

import pytest

from puffer.cli import main


def check(capfd, *words):
    status = main(["check", *words, "--steps", "100", "--json"])
    return status, json.loads(capfd.readouterr().out)


@pytest.mark.parametrize("env", ["cartpole", "Blackjack-v1"])
def test_a_sound_env_has_no_findings(capfd, env):
    status, report = check(capfd, env)
    assert (status, report["ok"], report["findings"], report["steps"]) == (0, True, [], 100)
    assert report["episodes"] > 0 and report["action_space"] == "Discrete(2)"


@pytest.mark.parametrize(
    ("flaw", "status", "checks", "words"),
    [
        ("unseeded", 1, {"seeding"}, "self.np_random"),
        ("global", 1, {"independence"}, "global random generator"),
        ("nan", 1, {"finite observation", "finite rewards"}, "first at step 1"),
        ("shape", 1, {"runs"}, "with shape (1,)"),
        ("exit", 1, {"runs"}, "code 3"),
        ("unbounded", 1, {"runs"}, "encoders="),
        (
            "sloppy",
            0,
            {"bounds of observation", "infos", "episodes end", "reward scale", "reset"},
            "outside its space's 0.0 to 1.0",
        ),
    ],
)
def test_each_flaw_is_named(capfd, flaw, status, checks, words):
    result, report = check(capfd, "toy_envs:Flawed", "--env.flaw", flaw)
    assert (result, {finding["check"] for finding in report["findings"]}) == (status, checks)
    assert words in report["findings"][0]["message"]


def test_an_env_that_calls_sys_exit_does_not_end_the_check(capfd):
    status, report = check(capfd, "fragile_envs:Fragile", "--env.how", "sys.exit")
    assert (status, [finding["check"] for finding in report["findings"]]) == (1, ["runs"])
    assert "code 4" in report["findings"][0]["message"]


def test_an_env_that_raises_only_in_a_worker_is_still_checked_here(capfd):
    status, report = check(capfd, "toy_envs:OnlyIn", "--env.pid", str(os.getpid()))
    assert (status, [finding["check"] for finding in report["findings"]]) == (1, ["parallel"])
    assert report["steps"] == 100


def test_a_finding_names_the_field_of_a_nested_observation(capfd):
    _, report = check(capfd, "toy_envs:too_fast")
    assert 'observation["speed"]' in report["findings"][0]["message"]


def test_the_plain_report_ends_with_a_verdict(capsys):
    assert main(["check", "cartpole", "--env.max-steps", "5"]) == 0
    lines = capsys.readouterr().out.splitlines()
    assert lines[-2:] == ["mean length        5", "cartpole: no problems found"]


@pytest.mark.parametrize(
    "words",
    [
        ["cartpol"],
        ["cartpole", "--env.gravty", "1"],
        ["cartpole", "--train.seed", "1"],
        ["CartPole-v1", "--env.gravty", "1"],
    ],
)
def test_a_users_mistake_is_not_a_finding(capsys, words):
    assert main(["check", *words]) == 2
    assert capsys.readouterr().err.startswith("error: ")
