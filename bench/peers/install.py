"""Installs what a section needs, when it first asks. What cannot be installed is absent.

beside.txt lists what goes beside Puffer, and apart.txt what gets a venv of its own.
"""

import importlib
import re
import subprocess
import sys
from functools import cache
from importlib import metadata
from pathlib import Path

from bench import ROOT

VENV = ROOT / "build" / "peers"
OWN_PYTHON = VENV / "bin" / "python"

asked: dict[str, str | None] = {}  # the version of each package that was asked for, if it has one


def present(*names: str) -> bool:
    """Whether all these packages are there, after trying to install those that are not."""
    for name in names:
        if name not in asked:
            asked[name] = _version(name) or _install(name)
    return all(asked[name] for name in names)


def require(*names: str) -> None:
    """For a section that has nothing to measure without these packages."""
    for name in names:
        if not present(name):
            raise ModuleNotFoundError(f"this section needs {name}, which could not be installed")


@cache
def _requirements() -> dict[str, tuple[Path, str]]:
    """By name: the interpreter to install it for, and what to give pip."""
    lists = {"beside.txt": Path(sys.executable), "apart.txt": OWN_PYTHON}
    return {
        line[1]: (python, line[0])
        for file, python in lists.items()
        for line in re.finditer(r"(?m)^([\w-]+)\S*", Path(__file__).with_name(file).read_text())
    }


def _version(name: str) -> str | None:
    own = _requirements()[name][0] == OWN_PYTHON
    path = [str(folder) for folder in VENV.glob("lib/*/site-packages")] if own else sys.path
    return next((found.version for found in metadata.distributions(name=name, path=path)), None)


def _install(name: str) -> str | None:
    python, requirement = _requirements()[name]
    print(f"installing {requirement} for {python}", file=sys.stderr, flush=True)
    if not python.exists():
        subprocess.run([sys.executable, "-m", "venv", "--clear", VENV], check=True)
    # Wheels only: a platform without one would spend an hour on a build, and then fail.
    pip = [python, "-m", "pip", "install", "--quiet", "--disable-pip-version-check"]
    subprocess.run([*pip, "--only-binary=:all:", requirement], stdout=sys.stderr, check=False)
    importlib.invalidate_caches()
    return _version(name)
