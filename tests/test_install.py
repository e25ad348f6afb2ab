"""Each way of installing gives a working `puffer` command outside the checkout."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parent.parent
pytestmark = pytest.mark.timeout(900)


def run(*command, cwd, **variables):
    environment = {k: v for k, v in os.environ.items() if k != "PYTHONPATH"} | variables
    result = subprocess.run(command, cwd=cwd, env=environment, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


@pytest.fixture
def source(tmp_path):
    """A copy of the files that git does not ignore, with no build in it."""
    if not (ROOT / ".git").exists():
        pytest.skip("not a git checkout")
    listed = run("git", "ls-files", "-z", "--cached", "--others", "--exclude-standard", cwd=ROOT)
    for name in filter(None, listed.split("\0")):
        if (ROOT / name).is_file():
            (tmp_path / "source" / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, tmp_path / "source" / name)
    return tmp_path / "source"


@pytest.mark.exhaustive
def test_the_sdist_builds_from_a_git_url_into_a_wheel_that_trains_and_compiles_envs(
    source, tmp_path
):
    """The sdist holds no more than a clone does, so one build stands for both."""
    run(sys.executable, "-m", "build", "--sdist", "--no-isolation", cwd=source)
    (sdist,) = source.glob("dist/*.tar.gz")
    run("tar", "-xf", sdist, cwd=tmp_path)
    unpacked = tmp_path / sdist.name.removesuffix(".tar.gz")
    author = ("-c", "user.name=test", "-c", "user.email=test@example.invalid")
    for command in (["init"], ["add", "--all"], [*author, "commit", "-m", "source"]):
        run("git", *command, cwd=unpacked)
    pip = (sys.executable, "-m", "pip", "--quiet")
    quickly = {"CFLAGS": "-O0", "PIP_COMPILE": "0"}
    run(*pip, "wheel", "--no-deps", f"git+file://{unpacked}", cwd=tmp_path, **quickly)
    shutil.rmtree(source)
    shutil.rmtree(unpacked)

    run(sys.executable, "-m", "venv", "--without-pip", "venv", cwd=tmp_path)
    programs = tmp_path / "venv" / "bin"
    bare = {"cwd": tmp_path, "PATH": str(programs), "CC": "none"}
    (wheel,) = tmp_path.glob("*.whl")
    run(*pip, "--python", programs / "python", "install", "--no-compile", wheel, **bare)
    arguments = ("train", "cartpole", "--train.total-timesteps", "20k", "--json")
    result = json.loads(run(programs / "puffer", *arguments, **bare))
    assert Path(result["checkpoint"]).is_file()
    assert result["target_return"] == 475

    with_compiler = {"cwd": tmp_path, "CFLAGS": "-O0"}
    run(programs / "puffer", "new", "mine", **with_compiler)
    run(programs / "puffer", "train", "mine.h", "--train.total-timesteps", "20k", **with_compiler)
    report = run(programs / "puffer", "compile", "CartPole-v1", "--json", **with_compiler)
    assert json.loads(report)["compiled"]


def test_a_missing_compiler_gets_a_message_that_says_what_to_install(source):
    environment = os.environ | {"CC": "no-such-compiler", "PYTHON": sys.executable}
    command = [source / "puffer", "train", "cartpole"]
    result = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert (result.returncode, result.stdout) == (2, "")
    assert "apt install build-essential" in result.stderr
    assert "Traceback" not in result.stderr
    assert not (source / ".venv").exists()
