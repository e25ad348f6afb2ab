"""A user's env, outside the checkout: `puffer new`, the cache and `puffer check`."""

import json
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from ocean import fixtures, stand_in

import puffer
from puffer.cli import main
from puffer.ocean import cache

pytestmark = pytest.mark.no_sanitizer
COUNTER = fixtures.header("counter").read_text()


@pytest.fixture(autouse=True)
def elsewhere(tmp_path, monkeypatch):
    folder = tmp_path / "my énvs"
    folder.mkdir()
    monkeypatch.chdir(folder)
    monkeypatch.setenv("PUFFER_CACHE", str(tmp_path / "cache"))


@pytest.fixture
def builds(monkeypatch):
    """The headers compiled so far. They are not optimised, to save time."""
    monkeypatch.setenv("CFLAGS", "-O0")
    headers, build_env = [], cache.build_env

    def counted(header, *arguments):
        headers.append(header)
        return build_env(header, *arguments)

    monkeypatch.setattr(cache, "build_env", counted)
    return headers


def write(text, name="mine.h"):
    Path(name).parent.mkdir(exist_ok=True)
    Path(name).write_text(text)
    return name


def first_reward(env):
    envs = puffer.make(env)
    envs.reset()
    return envs.step([0])[1][0]


def paying(reward):
    return COUNTER.replace("(float)state->steps, .term", f"{reward}, .term")


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("taken", "exists already"),
        ("env", "every env includes"),
        ("a b", "letters"),
        ("", "letters"),
    ],
)
def test_new_refuses_a_bad_name_and_overwrites_nothing(capfd, name, message):
    write("mine", "taken.toml")
    assert main(["new", name]) == 2
    assert message in capfd.readouterr().err
    assert [path.read_text() for path in Path().iterdir()] == ["mine"]


def test_a_path_trains_with_the_settings_beside_it_and_draws(builds):
    assert main(["new", "games/puck.h"]) == 0
    run = puffer.train(Path("games/puck.h"), total_timesteps=1, eval_episodes=1)
    assert (run.target_return, run.steps) == (0.9, 1024 * 16)
    envs = puffer.make(Path("games/puck.h"))
    envs.reset()
    assert len(np.unique(envs.render().reshape(-1, 3), axis=0)) > 3


def test_a_header_is_compiled_again_only_after_an_edit_to_it_or_to_what_it_includes(builds):
    write('#include "../deep.h"', "parts/prize.h")
    write("#define PRIZE 1.0f", "deep.h")
    write('#include "parts/prize.h"\n' + paying("PRIZE"))
    assert (first_reward("mine.h"), first_reward("./mine.h"), len(builds)) == (1, 1, 1)
    before = puffer.make("mine.h")
    write("#define PRIZE 2.0f", "deep.h")
    assert (first_reward("mine.h"), len(builds)) == (2, 2)
    before.reset()
    assert before.step([0])[1][0] == 1


def test_an_edit_during_a_build_is_not_cached_under_the_old_text(builds, monkeypatch):
    build_env = cache.build_env

    def interrupted(*arguments):
        write(paying("2.0f"))
        monkeypatch.setattr(cache, "build_env", build_env)
        return build_env(*arguments)

    monkeypatch.setattr(cache, "build_env", interrupted)
    assert first_reward(write(paying("1.0f"))) == 2
    assert first_reward(write(paying("1.0f"))) == 1


def test_processes_that_build_at_once_all_get_a_whole_library(builds, tmp_path):
    script = "import puffer; e = puffer.make('mine.h'); e.reset(); assert e.step([0])[1][0] == 7"
    write(paying("7.0f"))
    children = [subprocess.Popen([sys.executable, "-c", script]) for _ in range(3)]
    assert [child.wait(120) for child in children] == [0, 0, 0]
    assert sorted(path.suffix for path in (tmp_path / "cache").iterdir()) == [".so", ".vectorised"]


def test_a_cache_that_cannot_be_written_is_done_without(builds, monkeypatch):
    monkeypatch.setenv("PUFFER_CACHE", write("a file, not a folder", "cache"))
    assert first_reward(write(COUNTER)) == 1


def test_a_damaged_library_is_built_again(builds):
    cache.library(Path(write(COUNTER))).write_bytes(b"damaged")
    assert first_reward("mine.h") == 1


def test_a_header_runs_on_cuda_too(builds, monkeypatch):
    stand_in.install(monkeypatch)
    envs = puffer.make(write(paying("3.0f")), 2, device="cuda")
    envs.reset()
    assert envs.step([0, 1])[1].tolist() == [3, 3]


@pytest.mark.parametrize("mistake", ["state->stepz++;", "pf_tan(1.0f);", "state->steps = state;"])
def test_a_compile_error_points_at_the_authors_line(builds, capfd, mistake):
    line = COUNTER.splitlines().index("    state->steps++;") + 1
    assert main(["train", write(COUNTER.replace("state->steps++;", mistake))]) == 2
    assert re.search(rf"mine\.h:{line}:\d+: error", capfd.readouterr().err)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (None, "no readable header at mine.h"),
        ("", "an env must define ENV_LAYOUT"),
        (COUNTER.replace("void observe", "void look"), "observe"),
        ("float prize(void);\n" + paying("prize()"), "prize"),
    ],
    ids=["missing", "empty", "no observe", "undefined function"],
)
def test_a_header_that_is_not_an_env_is_a_clear_error(builds, text, message):
    if text is not None:
        write(text)
    with pytest.raises(ValueError, match=message):
        puffer.make("mine.h")


@pytest.mark.parametrize(
    ("old", "new", "check", "message"),
    [
        ("obs[2] = (float)state->action;", "", "outputs_written", "at [2]"),
        ("state->steps++;", "__builtin_trap();", "outputs_written", "crashed with SIG"),
        ("state->steps++;", "while (action < 9) {}", "outputs_written", "endless loop"),
        ("state->steps++;", "state->steps++; int unused;", "compiler", "unused"),
    ],
)
def test_check_reports_what_is_wrong_with_a_header(builds, capfd, old, new, check, message):
    timeout = "0.5" if "while" in new else "60"
    status = main(["check", write(COUNTER.replace(old, new)), "--json", "--timeout", timeout])
    report = json.loads(capfd.readouterr().out)
    findings = {finding["check"]: finding["message"] for finding in report["findings"]}
    assert message in findings[check]
    assert status == (check != "compiler")
    assert report["vectorised"] == "no" and "did not vectorise" in findings["vectorisation"]


def test_check_of_a_built_in_env_says_what_it_left_out_for_want_of_a_compiler(capfd, monkeypatch):
    monkeypatch.setenv("CC", "no-such-compiler")
    assert main(["check", "cartpole", "--steps", "50"]) == 0
    said = capfd.readouterr().out
    assert "10 of 12 checks passed" in said and "layouts were not checked" in said


def test_a_header_may_have_its_own_function_of_a_name_that_the_contract_has(builds):
    own = "ENV_FN float pf_exp(float x) { return 40; }\nENV_FN int pf_poisson(void) { return 1; }\n"
    own += "#define ONE pf_floor(1.5f)\ntypedef struct { int Data; } Metrics;\n"
    text = paying("pf_exp(0) + (float)pf_poisson() + ONE * pf_pow(1, 2)")
    assert first_reward(write(text.replace("typedef", own + "typedef"))) == 42
