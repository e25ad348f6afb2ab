"""Builds generated C into a shared library, which is kept under a hash of all that went into it."""

import functools
import hashlib
import importlib.util
import os
import platform
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

from puffer.core._actions import best_isa
from puffer.errors import CompileError
from puffer.ocean import cache, catalog
from puffer.ocean.compile import ISA_FLAGS, BuildError, compiler, user_flags
from puffer.util.machine import ISAS, choose_isa

# The C compiler must not work these out itself: its results may differ from the C library's.
_LIBRARY_FUNCTIONS = (
    "sin cos tan asin acos atan atan2 sinh cosh tanh exp expm1 log log1p log2 log10 erf erfc pow "
    "powf"
)
_FLAGS = [
    *("-std=gnu11", "-O2", "-g0", "-w", "-fPIC", "-shared", "-fvisibility=hidden", "-fwrapv"),
    *("-fno-strict-aliasing", "-ffp-contract=off", "-fno-math-errno", "-fno-trapping-math"),
    "-fno-tree-slp-vectorize",  # wide loads of what was just stored in parts must wait for it
    *(f"-fno-builtin-{name}" for name in _LIBRARY_FUNCTIONS.split()),
]


def c_compiler() -> list[str]:
    """The machine's, or else the one in the ziglang package."""
    try:
        return compiler()
    except BuildError as error:
        if os.environ.get("CC") or not importlib.util.find_spec("ziglang"):
            command = f"{shlex.quote(sys.executable)} -m pip install ziglang"
            raise CompileError(f"{error}; or get Puffer's extra `compile`: `{command}`") from None
        return [sys.executable, "-m", "ziglang", "cc"]


def folder() -> Path:
    (made := cache.folder() / "compiled").mkdir(exist_ok=True)
    return made


def flags() -> list[str]:
    isa = ISAS[min(choose_isa(best_isa()), ISAS.index("avx2"))]
    return [*_FLAGS, *ISA_FLAGS.get(isa, ()), *user_flags()]


@functools.cache
def toolchain_digest() -> str:
    """Of all but the source and the flags. Any C compiler gives the same results."""
    digest = hashlib.sha256(repr([sys.platform, platform.machine(), np.__version__]).encode())
    for path in sorted((catalog.CSRC / "compiled").glob("*.h")):
        digest.update(path.read_bytes())
    return digest.hexdigest()


def library_of(source: str) -> Path:
    """The C lies beside it. Any number of processes may ask at once."""
    packages = [sys.modules["mujoco"]] if '"compiled/mujoco.h"' in source else []
    parts = [toolchain_digest(), flags(), source, *(one.__version__ for one in packages)]
    key = hashlib.sha256(repr(parts).encode()).hexdigest()[:24]
    library = folder() / f"{key}.so"
    if library.is_file():
        return library
    numpy = Path(np.__file__).parent
    archives = [
        numpy / "random" / "lib" / "libnpyrandom.a",
        numpy / "_core" / "lib" / "libnpymath.a",
    ]
    with tempfile.TemporaryDirectory(dir=library.parent) as scratch:
        written, built = Path(scratch, f"{key}.c"), Path(scratch, library.name)
        written.write_text(source)
        folders = [catalog.CSRC, *(Path(one.__path__[0], "include") for one in packages)]
        inputs = [*(f"-I{one}" for one in folders), written, *filter(Path.exists, archives), "-lm"]
        command = [*c_compiler(), *flags(), *map(str, inputs), "-o", str(built)]
        result = subprocess.run(command, capture_output=True, check=False)
        written.replace(library.with_suffix(".c"))
        if result.returncode:
            (log := library.with_suffix(".log")).write_bytes(result.stderr)
            raise CompileError(f"the C compiler failed, through no fault of the env's; see {log}")
        with built.open("rb") as file:
            os.fsync(file.fileno())
        return built.replace(library)
