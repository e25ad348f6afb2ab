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


def test_a_git_url_and_a_wheel_from_the_sdist_both_install_and_train(source, tmp_path):
    programs = tmp_path / "venv" / "bin"
    pip = (programs / "python", "-m", "pip", "install", "--quiet")

    def train_with_no_compiler():
        arguments = ("train", "cartpole", "--train.total-timesteps", "20k", "--json")
        said = run(programs / "puffer", *arguments, cwd=tmp_path, PATH=str(programs), CC="none")
        assert Path(json.loads(said)["checkpoint"]).is_file()
        assert json.loads(said)["target_return"] == 475

    run(sys.executable, "-m", "venv", "venv", cwd=tmp_path)
    author = ("-c", "user.name=test", "-c", "user.email=test@example.invalid")
    for command in (["init"], ["add", "--all"], [*author, "commit", "-m", "source"]):
        run("git", *command, cwd=source)
    run(*pip, f"git+file://{source}", cwd=tmp_path, CFLAGS="-O0")  # which only saves time
    train_with_no_compiler()

    run(sys.executable, "-m", "build", "--no-isolation", cwd=source, CFLAGS="-O0")
    (wheel,) = source.glob("dist/*.whl")
    run(*pip, "--force-reinstall", "--no-deps", wheel, cwd=tmp_path, PATH=str(programs), CC="none")
    shutil.rmtree(source)
    train_with_no_compiler()


def test_a_missing_compiler_gets_a_message_that_says_what_to_install(source):
    environment = os.environ | {"CC": "no-such-compiler", "PYTHON": sys.executable}
    command = [source / "puffer", "train", "cartpole"]
    result = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert (result.returncode, result.stdout) == (2, "")
    assert "apt install build-essential" in result.stderr
    assert "Traceback" not in result.stderr
    assert not (source / ".venv").exists()
