"""Start an env of your own: write NAME.h and NAME.toml, a small game that already trains."""

import argparse
import os
import re
import shlex
from pathlib import Path

from puffer.cli.output import program
from puffer.errors import InvalidValue
from puffer.ocean import catalog


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("name", metavar="NAME", help="the env's name, after a folder if you like")


def run(arguments: argparse.Namespace) -> None:
    folder, name = os.path.split(arguments.name.removesuffix(".h"))
    if not re.fullmatch(r"\w[\w-]*", name):
        raise InvalidValue(f"an env's name is made of letters, digits, _ and -, not {name!r}")
    if name.lower() == "env":
        raise InvalidValue("env.h is the header that every env includes; choose another name")
    header, settings = (Path(folder, name + suffix) for suffix in (".h", ".toml"))
    for path in (header, settings):
        if os.path.lexists(path):
            raise InvalidValue(f"{path} exists already; choose another name")
    try:
        header.parent.mkdir(parents=True, exist_ok=True)
        for path in (header, settings):
            text = (catalog.CSRC / "template" / f"new_env{path.suffix}").read_text("utf-8")
            with path.open("x", encoding="utf-8") as file:
                file.write(text.replace("NAME.h", header.name))
    except OSError as error:
        raise InvalidValue(f"cannot write {error.filename}: {error.strerror}") from None
    print(f"Wrote {header} and {settings}. Edit them, then:")
    for command in ("check", "train"):
        print(f"  {program()} {command} {shlex.quote(str(header))}")
