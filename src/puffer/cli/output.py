"""What the commands share in how they print."""

import argparse
import contextlib
import json
import os
import shlex
import sys
from collections.abc import Iterator
from typing import Any


def add_json_flag(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print one JSON object")


@contextlib.contextmanager
def stdout_reserved(reserved: bool) -> Iterator[None]:
    """Meanwhile, send what envs and their workers print to standard error instead."""
    if not reserved:
        yield
        return
    sys.stdout.flush()
    saved = os.dup(1)
    os.dup2(2, 1)
    try:
        with contextlib.redirect_stdout(sys.stderr):
            yield
    finally:
        os.dup2(saved, 1)
        os.close(saved)


def print_json(result: dict[str, Any]) -> None:
    print(json.dumps(result, default=str))


def program() -> str:
    """How the user started us, for commands to paste."""
    return os.environ.get("PUFFER_PROGRAM", "puffer")


def shown_path(path: str | os.PathLike[str]) -> str:
    """A path to paste: relative if it lies under the current folder."""
    relative = os.path.relpath(path)
    return shlex.quote(os.path.abspath(path) if relative.startswith(os.pardir) else relative)
