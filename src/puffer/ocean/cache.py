"""Builds a user's env on first use, and keeps the library under a hash of all that went into it."""

import atexit
import functools
import hashlib
import os
import platform
import shutil
import sys
import tempfile
from pathlib import Path

from puffer.ocean import catalog, recipe


def library(header: Path) -> Path:
    """The library of an env's header as it is now. Any number of processes may ask at once."""
    while True:
        key = _key(header)
        cached = _folder() / f"{header.stem[:64]}-{key}.so"
        if cached.is_file() and recipe.vectorisation_record(cached).is_file():
            return cached
        with tempfile.TemporaryDirectory(dir=cached.parent) as scratch:
            built = Path(scratch, cached.name)
            recipe.build_env(header, built, catalog.CSRC)
            if _key(header) != key:  # saved while it compiled, so this is not what `key` names
                continue
            with built.open("rb") as file:
                os.fsync(file.fileno())  # or a power cut could leave half a library under this name
            recipe.vectorisation_record(built).replace(recipe.vectorisation_record(cached))
            return built.replace(cached)


def _key(header: Path) -> str:
    tools = [sys.platform, platform.machine(), recipe.compiler_version(), recipe.user_flags()]
    digest = hashlib.sha256(repr(tools).encode())
    for path in (*recipe.env_inputs(header, catalog.CSRC), Path(recipe.__file__)):
        digest.update(hashlib.sha256(path.read_bytes()).digest())
    return digest.hexdigest()[:24]


def _folder() -> Path:
    """$PUFFER_CACHE or the user's cache folder; failing that, one that lasts for this process."""
    root = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    folder = Path(os.environ.get("PUFFER_CACHE") or Path(root, "puffer")).absolute()
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError:
        return _temporary_folder()
    return folder


@functools.cache
def _temporary_folder() -> Path:
    folder = tempfile.mkdtemp(prefix="puffer-")
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    return Path(folder)
