"""Compiles an env's kernels. It needs neither a GPU nor a CUDA toolkit.

This calls NVRTC through cuda.bindings, since cuda.core gives PTX only where there is a driver.
"""

import functools
import json
import re
import tempfile
from pathlib import Path
from typing import NamedTuple

from puffer.errors import InvalidValue
from puffer.ocean import catalog
from puffer.ocean.compile import BuildError, fingerprint, own_function_flags, own_sources
from puffer.ocean.cuda import packages

# NVRTC fuses multiply-adds unless told not to, which would change an env's results.
EXACT_MATHS = ["--fmad=false", "--prec-div=true", "--prec-sqrt=true", "--ftz=false"]
# C++20 has designated initialisers, and an env's constant tables must be on the device.
LANGUAGE = ["--std=c++20", "--device-as-default-execution-space", "--minimal"]


class NvrtcError(BuildError, InvalidValue):
    """NVRTC has refused an env."""


class Compiled(NamedTuple):
    ptx: bytes
    cubin: bytes


def compile_env(header: Path, arch: str = "sm_80") -> Compiled:
    """The kernels of csrc/driver/cuda.h, for one env and one GPU architecture."""
    return _compile(header.resolve(), fingerprint(header), arch)


@functools.cache
def _compile(header: Path, fingerprint: int, arch: str) -> Compiled:
    nvrtc = packages.nvrtc()
    contract = catalog.CSRC / "env"
    with tempfile.TemporaryDirectory() as scratch:
        _write_as_cpp([*own_sources(header), *contract.glob("*.h")], scratch)
        source = f'#include "{scratch}{header}"\n#include "driver/cuda.h"\n'.encode()
        paths = [f"-I{scratch}{contract}", f"-I{catalog.CSRC}"]
        paths += own_function_flags(header, catalog.CSRC)
        options = [text.encode() for text in (f"-arch={arch}", *LANGUAGE, *EXACT_MATHS, *paths)]
        _, program = nvrtc.nvrtcCreateProgram(source, f"{header.stem}.cu".encode(), 0, [], [])
        (status,) = nvrtc.nvrtcCompileProgram(program, len(options), options)

    def fetch(what: str) -> bytes:
        _, size = getattr(nvrtc, f"nvrtcGet{what}Size")(program)
        buffer = bytearray(size)
        getattr(nvrtc, f"nvrtcGet{what}")(program, buffer)
        return bytes(buffer)

    try:
        if status != nvrtc.nvrtcResult.NVRTC_SUCCESS:
            log = fetch("ProgramLog").decode(errors="replace").strip("\0\n")
            raise NvrtcError(f"NVRTC could not compile {header.name}:\n{log or status.name}")
        return Compiled(fetch("PTX"), fetch("CUBIN"))
    finally:
        nvrtc.nvrtcDestroyProgram(program)


def _write_as_cpp(sources: list[Path], root: str) -> None:
    """Copy headers under `root`, with C's `(Type){...}`, which NVRTC lacks, as `Type{...}`."""
    texts = {path: path.read_text("utf-8", "replace") for path in sources}
    structs = re.findall(r"\}\s*(\w+)\s*;", "".join(texts.values()))
    literal = re.compile(rf"\(({'|'.join(structs)})\)(?=\s*\{{)")
    for path, text in texts.items():
        copy = Path(f"{root}{path}")
        copy.parent.mkdir(parents=True, exist_ok=True)
        origin = f"#line 1 {json.dumps(str(path), ensure_ascii=False)}\n"  # for error messages
        copy.write_text(origin + literal.sub(r" \1 ", text), "utf-8")
