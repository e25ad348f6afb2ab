"""Finds Ocean envs: the built-in ones, each a folder under ocean/, and users' headers."""

import os
import re
from pathlib import Path
from typing import Any

from puffer.errors import InvalidValue, suggestion

_PACKAGE = Path(__file__).resolve().parent.parent
# An installed package carries csrc/ and ocean/ with it; a checkout has them at its root.
ROOT = _PACKAGE / "bundled" if (_PACKAGE / "bundled").is_dir() else _PACKAGE.parent.parent
CSRC = ROOT / "csrc"


def names() -> list[str]:
    """The names of the built-in envs."""
    folders = (ROOT / "ocean").iterdir()
    return sorted(folder.name for folder in folders if header(folder.name).is_file())


def find(name: str) -> str | None:
    """The built-in env that `name` means, with or without the prefix `puffer_`."""
    name = name.removeprefix("puffer_")
    return name if name in os.listdir(ROOT / "ocean") and header(name).is_file() else None


def locate(env: Any) -> Path | None:
    """The header that a built-in env's name or a path stands for; None for any other env."""
    if isinstance(env, str) and (name := find(env)):
        return header(name)
    if not isinstance(env, str | os.PathLike) or not str(env).endswith(".h"):
        return None
    path = Path(env).expanduser()
    if not (path.is_file() and os.access(path, os.R_OK)):
        raise InvalidValue(f"there is no readable header at {path}; `puffer new NAME` writes one")
    return path


def require(name: str) -> str:
    found = find(name)
    if found is None:
        raise InvalidValue(f"unknown env {name!r}; {suggestion(name, names())}")
    return found


def header(name: str) -> Path:
    return ROOT.joinpath("ocean", name, f"{name}.h")


def settings(name: str) -> Path:
    return header(name).with_suffix(".toml")


def library(name: str) -> Path:
    return _PACKAGE / "ocean" / "lib" / f"{name}.so"


def summary(name: str) -> str:
    """The first line of the env's header."""
    with header(name).open(encoding="utf-8") as file:
        return file.readline().removeprefix("//").strip()


def defines(source: Path, macro: str) -> bool:
    """Whether a header defines a macro, as far as its text shows."""
    return re.search(rf"(?m)^\s*#\s*define\s+{macro}\b", source.read_text("utf-8")) is not None
