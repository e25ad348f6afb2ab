"""Installs what pyproject.toml needs to build and test, for the Python that runs this.

uv is much quicker than pip, but does not read pip's settings, which may name a mirror or a CPU
build of torch. So pip installs the held packages, and all the rest if uv fails.
"""

import argparse
import importlib
import importlib.metadata
import re
import subprocess
import sys
import tempfile
import tomllib
from pathlib import Path

PIP = [sys.executable, "-m", "pip", "install", "--quiet", "--no-compile"]
UV = [sys.executable, "-m", "uv", "pip", "install", "--quiet", "--python", sys.executable]


def name_of(requirement: str) -> str:
    return re.split(r"[^\w.-]", requirement)[0]


def declared(oldest: bool) -> list[str]:
    project = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text())
    requirements = [*project["build-system"]["requires"], *project["project"]["dependencies"]]
    extras = project["project"]["optional-dependencies"]
    if not oldest:
        return requirements + extras["test"]
    # With every extra, two that disagree on a lower bound fail to resolve.
    del extras["cuda12"]  # which is instead of "cuda"
    requirements += [requirement for extra in extras.values() for requirement in extra]
    # No test uses import-linter, and it would raise the version of rich.
    return [each.replace(">=", "==") for each in requirements if "linter" not in each]


def install(requirements: list[str], held: list[str]) -> int:
    if status := subprocess.call([*PIP, "--no-deps", "uv", *held]):
        return status
    importlib.invalidate_caches()
    # The full version, such as 2.13.0+cpu: no resolver may swap the build that is now installed.
    pins = {name: f"{name}=={importlib.metadata.version(name)}" for name in map(name_of, held)}
    wanted = [*pins.values(), *(each for each in requirements if name_of(each) not in pins)]
    with tempfile.NamedTemporaryFile("w", suffix=".txt") as file:
        print(*dict.fromkeys(wanted), sep="\n", file=file, flush=True)
        return subprocess.call([*UV, "-r", file.name]) and subprocess.call([*PIP, "-r", file.name])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("held", nargs="*", help="requirements that replace the declared ones")
    parser.add_argument("--oldest", action="store_true", help="take each declared lower bound")
    arguments = parser.parse_args()
    sys.exit(install(declared(arguments.oldest), arguments.held))
