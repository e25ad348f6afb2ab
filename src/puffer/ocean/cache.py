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

from puffer.errors import InvalidValue
from puffer.ocean import catalog
from puffer.ocean.compile import (
    BuildError,
    build_env,
    compiler_version,
    env_inputs,
    user_flags,
    vectorisation_record,
)


def library(header: Path) -> Path:
    """The library of an env's header as it is now. Any number of processes may ask at once."""
    try:
        return _library(header)
    except BuildError as error:  # compile.py is also run alone, so it cannot import InvalidValue
        raise InvalidValue(str(error)) from None


def _library(header: Path) -> Path:
    while True:
        key = _key(header)
        cached = folder() / f"{header.stem[:64]}-{key}.so"
        if cached.is_file() and vectorisation_record(cached).is_file():
            return cached
        with tempfile.TemporaryDirectory(dir=cached.parent) as scratch:
            built = Path(scratch, cached.name)
            build_env(header, built, catalog.CSRC)
            if _key(header) != key:  # saved while it compiled, so this is not what `key` names
                continue
            with built.open("rb") as file:
                os.fsync(file.fileno())  # or a power cut could leave half a library under this name
            vectorisation_record(built).replace(vectorisation_record(cached))
            return built.replace(cached)


def _key(header: Path) -> str:
    tools = [sys.platform, platform.machine(), compiler_version(), user_flags()]
    digest = hashlib.sha256(repr(tools).encode())
    for path in (*env_inputs(header, catalog.CSRC), Path(__file__).with_name("compile.py")):
        digest.update(hashlib.sha256(path.read_bytes()).digest())
    return digest.hexdigest()[:24]


def folder() -> Path:
    """$PUFFER_CACHE or the user's cache folder; failing that, one that lasts for this process."""
    root = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    chosen = Path(os.environ.get("PUFFER_CACHE") or Path(root, "puffer")).absolute()
    try:
        chosen.mkdir(mode=0o700, parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=chosen).close()
    except OSError:
        return _temporary_folder()
    return chosen


@functools.cache
def _temporary_folder() -> Path:
    made = tempfile.mkdtemp(prefix="puffer-")
    atexit.register(shutil.rmtree, made, ignore_errors=True)
    return Path(made)
