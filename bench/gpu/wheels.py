"""Carries the packages that the script needs to a machine with no network."""

import importlib.metadata
import re
import shutil
import subprocess
import sys
import tomllib
import zipfile
from pathlib import Path

from bench import ROOT

FOLDER = ROOT / "build" / "gpu-wheels"  # with a folder for each version of Python
_TEST_TOOLS = ["hypothesis", "pytest", "pytest-timeout"]
_UNUSED = ("matplotlib", "onnx", "pillow")  # nothing here plots, exports or draws
_ON_THE_MACHINE = ["numpy>=2.0", "torch>=2.7"]
_FOR_A_GPU = ["cuda-bindings>=12.9.4", "cuda-core>=1.0"]
_OLDEST_GLIBCS = (5, 17, 24, 27, 28)  # pip matches a platform's tag exactly


def carried() -> list[str]:
    """What the build, the tests and the timings need, beyond NumPy, torch and CUDA's packages."""
    project = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))
    declared = project["build-system"]["requires"] + project["project"]["dependencies"]
    return [each for each in declared + _TEST_TOOLS if not each.startswith((*_UNUSED, "numpy"))]


def pack(python_version: str) -> int:
    """Download them for x86-64 Linux. Returns their bytes."""
    folder = FOLDER / python_version
    shutil.rmtree(folder, ignore_errors=True)
    tags = ["manylinux1", "manylinux2014", *(f"manylinux_2_{minor}" for minor in _OLDEST_GLIBCS)]
    options = ["--quiet", "--only-binary=:all:", f"--python-version={python_version}"]
    options += [f"--dest={folder}", *(f"--platform={tag}_x86_64" for tag in tags)]
    subprocess.run([sys.executable, "-m", "pip", "download", *options, *carried()], check=True)
    for wheel in folder.glob("numpy-*.whl"):  # the machine's torch has been tried with its own
        wheel.unlink()
    return sum(wheel.stat().st_size for wheel in folder.glob("*.whl"))


def unpack(target: Path) -> None:
    """Those that were packed for this Python, if any. The machine need not have pip."""
    for wheel in (FOLDER / "{}.{}".format(*sys.version_info)).glob("*.whl"):
        with zipfile.ZipFile(wheel) as archive:
            archive.extractall(target)


def lacking(needs_gpu: bool) -> list[str]:
    """The requirements that are absent from `sys.path` or too old there, and theirs in turn."""
    waiting, seen, found = carried() + _ON_THE_MACHINE + _FOR_A_GPU * needs_gpu, set(), []
    for requirement in waiting:
        name = re.split(r"[^\w.-]", requirement)[0]
        if name in seen:
            continue
        seen.add(name)
        try:
            package = importlib.metadata.distribution(name)
        except importlib.metadata.PackageNotFoundError:
            found.append(requirement)
            continue
        least = re.search(r">=\s*([\d.]+)", requirement)
        if least and _release(package.version) < _release(least[1]):
            found.append(f"{requirement} (it has {package.version})")
        elif requirement not in _ON_THE_MACHINE:
            waiting += [each for each in package.requires or [] if ";" not in each]
    return found


def _release(version: str) -> list[int]:
    return [*map(int, re.findall(r"\d+", version)), 0, 0][:3]
