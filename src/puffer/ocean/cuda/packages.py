"""The CUDA packages: which ones suit the installed torch, and their imports."""

import shlex
from typing import Any

from puffer.errors import InvalidValue
from puffer.ocean.compile import BuildError

# As in pyproject.toml. A CUDA 12 build of torch holds the bindings at 12, and may have a driver
# that is too old for CUDA 13's code.
EXTRAS = {
    "cuda": ["cuda-bindings>=13.5,<14", "cuda-core>=1.0", "nvidia-cuda-nvrtc>=13.0.48"],
    "cuda12": ["cuda-bindings>=12.9.4,<13", "cuda-core>=1.0,<1.3", "nvidia-cuda-nvrtc-cu12>=12.6"],
}


class MissingPackage(BuildError, InvalidValue):
    """NVRTC or cuda-core is absent, or does not import beside the other packages."""


def extra() -> str:
    """The one that suits the installed torch."""
    try:
        import torch
    except ImportError:
        return "cuda"
    return "cuda12" if (torch.version.cuda or "").startswith("12.") else "cuda"


def nvrtc() -> Any:
    """The module cuda.bindings.nvrtc, with NVRTC loaded."""
    try:
        from cuda.bindings import nvrtc

        nvrtc.nvrtcVersion()
    except (ImportError, RuntimeError) as error:
        raise _missing("NVRTC", error) from None
    return nvrtc


def core() -> Any:
    """The module cuda.core."""
    try:
        from cuda import core
    except ImportError as error:
        raise _missing("cuda-core", error) from None
    return core


def why_unusable() -> str | None:
    """What keeps Ocean's envs off a GPU, with the command that mends it."""
    try:
        nvrtc()
        core()
    except MissingPackage as error:
        return str(error)
    return None


def _missing(what: str, error: Exception) -> MissingPackage:
    cause, command = str(error).partition("\n")[0], shlex.join(["pip", "install", *EXTRAS[extra()]])
    return MissingPackage(f"Ocean on CUDA needs {what} ({cause}): run `{command}`")
