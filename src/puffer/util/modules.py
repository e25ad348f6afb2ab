"""Imports a module that the user has named."""

import gc
import importlib
import os
import sys
from types import ModuleType

from puffer.errors import InvalidValue


def import_user_module(module_name: str, what: str) -> ModuleType:
    """A module that the user named for `what`. It may be in the current folder."""
    if not {"", os.getcwd()} & set(sys.path):
        sys.path.append(os.getcwd())  # a console script, unlike `python -m`, leaves it out
    try:
        return importlib.import_module(module_name)
    except ModuleNotFoundError as error:
        reason = instead_of_file(module_name) or error
        raise InvalidValue(f"cannot import the module of {what}: {reason}") from None


def instead_of_file(name: str) -> str | None:
    if not name.endswith(".py"):
        return None
    module = os.path.relpath(name).removesuffix(".py").replace(os.sep, ".").lstrip(".")
    return f"name a module rather than its file, as in {module}:NAME"


def import_for_good(name: str) -> None:
    """Import a module in a process of our own, and exempt what is now alive from collection.

    Searching the modules for garbage, as they load and at exit, takes a sixth of a short command.
    """
    if name in sys.modules or not gc.isenabled():
        return
    gc.disable()
    try:
        importlib.import_module(name)
        gc.freeze()
    finally:
        gc.enable()
