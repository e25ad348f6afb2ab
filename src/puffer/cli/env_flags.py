"""The flags that say how to make an env."""

import argparse
from typing import Any

from puffer.config.values import guess
from puffer.errors import InvalidValue


def add_drop_flag(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--drop", action="append", metavar="KEY", help="leave out of observations")


def add_env_flags(parser: argparse.ArgumentParser) -> None:
    """For the commands that have no config."""
    add_drop_flag(parser)
    parser.add_argument("--max-agents", type=int, metavar="N", help="for an open-ended population")
    parser.set_defaults(settings={})


def env_parameters(arguments: argparse.Namespace) -> dict[str, Any]:
    """Each `--env.KEY VALUE`."""
    for key in arguments.settings:
        if not key.startswith("env."):
            raise InvalidValue(f"this command takes only --env.KEY settings, not --{key}")
    return {key[4:]: guess(text, f"--{key}") for key, text in arguments.settings.items()}


def env_arguments(arguments: argparse.Namespace) -> dict[str, Any]:
    """Those that were given, as arguments of `make`."""
    given = {
        "env_kwargs": env_parameters(arguments) or None,
        "drop": arguments.drop,
        "max_agents": arguments.max_agents,
    }
    return {name: value for name, value in given.items() if value is not None}
