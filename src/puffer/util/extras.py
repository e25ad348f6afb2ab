"""Checks for the packages that only some features need."""

import importlib.util
import shlex
import sys

from puffer.errors import InvalidValue


def require_extra(package: str, extra: str) -> None:
    if importlib.util.find_spec(package) is None:
        raise InvalidValue(
            f"this needs the package {package}, from Puffer's extra `{extra}`; "
            f"install it with `{shlex.quote(sys.executable)} -m pip install {package}`"
        )
