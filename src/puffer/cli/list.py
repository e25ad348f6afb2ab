"""List the built-in envs. `train` and `bench` also take any Gymnasium id."""

import argparse

from puffer.cli.output import add_json_flag, print_json
from puffer.config.files import tuned
from puffer.ocean import catalog


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_json_flag(parser)


def run(arguments: argparse.Namespace) -> None:
    names = catalog.names()
    if arguments.json:
        envs = [
            {"name": name, "summary": catalog.summary(name), **vars(tuned(name).info)}
            for name in names
        ]
        print_json({"envs": envs})
        return
    width = max(map(len, names))
    for name in names:
        print(f"{name:<{width}}  {catalog.summary(name)}")
