"""Addresses in the library that the installed `mujoco` package has loaded."""

import ctypes
import functools
import sys
from pathlib import Path

from puffer.compiler.runtime.links import hook_into_mujoco

# The package's own bindings catch errors through these. Later versions have the first.
_HANDLER_SETTERS = (
    ("_mjPRIVATE_setTlsLogHandler",),
    ("_mjPRIVATE__set_tls_error_fn", "_mjPRIVATE__set_tls_warning_fn"),
)


@functools.cache
def _library() -> ctypes.CDLL | None:
    found = sorted(Path(sys.modules["mujoco"].__path__[0]).glob("libmujoco.*"))
    return ctypes.CDLL(str(found[0])) if found else None


def symbol(name: str) -> int:
    """It is 0 if there is none."""
    found = getattr(_library(), name, None)
    return (found and ctypes.cast(found, ctypes.c_void_p).value) or 0


def handler_setters() -> list[int]:
    """It is empty if MuJoCo's errors could not be caught."""
    options = [list(map(symbol, names)) for names in _HANDLER_SETTERS]
    return next(filter(all, options), [])


def caller_setter() -> int:
    """A pc_caller_setter."""
    return hook_into_mujoco(handler_setters(), symbol("mjcb_time"))
