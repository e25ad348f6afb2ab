"""The flags that say how to make an env, for the commands that have no config."""

import argparse
from typing import Any


def add_env_flags(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--drop", action="append", metavar="KEY", help="leave out of observations")
    parser.add_argument("--max-agents", type=int, metavar="N", help="for an open-ended population")
    parser.set_defaults(settings={})


def env_arguments(arguments: argparse.Namespace) -> dict[str, Any]:
    """Those that were given, as arguments of `make`."""
    from puffer.training.settings.values import guess

    for key in arguments.settings:
        if not key.startswith("env."):
            raise ValueError(f"this command takes only --env.KEY settings, not --{key}")
    given = {
        "env_kwargs": {key[4:]: guess(text) for key, text in arguments.settings.items()} or None,
        "drop": arguments.drop,
        "max_agents": arguments.max_agents,
    }
    return {name: value for name, value in given.items() if value is not None}
