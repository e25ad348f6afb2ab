"""Turns a command line into settings, and settings into help."""

import argparse
import shutil
import textwrap
from typing import Any

from puffer.cli.env_flags import add_drop_flag
from puffer.cli.output import program
from puffer.config.files import apply_file, env_parameters, starting_point
from puffer.config.settings import (
    FIELDS,
    Config,
    home_of,
    key_name,
    mistyped,
    refuse_other_algorithms,
)
from puffer.config.values import canonical
from puffer.errors import InvalidValue
from puffer.ocean import catalog
from puffer.util.text import printable

_SHORT_FLAGS = ("algo", "seed", "learner", "device", "threads")  # of [train] settings
_HELP_COLUMN = 40


def add_arguments(parser: argparse.ArgumentParser) -> None:
    for key in _SHORT_FLAGS:
        about = FIELDS["train"][key].metadata
        parser.add_argument(
            f"--{key}", metavar="|".join(about["rule"].choices) or "N", help=about["help"]
        )
    add_drop_flag(parser)
    parser.add_argument("--config", metavar="FILE", help="a file of settings, in TOML, INI or YAML")
    parser.set_defaults(settings={})


def resolve(
    arguments: argparse.Namespace, env: str | None, base: Config | None = None, init: Any = None
) -> Config:
    """The settings that a command line asks for, over `base` or the env's tuned ones."""
    short = {f"train.{key}": getattr(arguments, key) for key in _SHORT_FLAGS}
    short["policy.drop"] = arguments.drop and ",".join(arguments.drop)
    flags = arguments.settings | {name: text for name, text in short.items() if text is not None}

    def under(wanted: str) -> dict[str, Any]:
        given = [(*name.partition("."), text) for name, text in flags.items()]
        return {key: text for section, _, key, text in given if canonical(section) == wanted}

    config = base or starting_point(
        env, under("train"), arguments.config or None, init and init.algo
    )
    config = init.under(config) if init else config
    if arguments.config:
        config = apply_file(config, arguments.config, env, under("policy"))
    fields = config.fields
    for name, text in flags.items():
        section, _, key = name.partition(".")
        if canonical(section) == "env":
            config = config.updated({"env": env_parameters({key: text}, "--", env)})
        elif key_name(key) in fields.get(canonical(section), ()):
            config = config.updated({section: {key: text}})
        else:
            refuse_other_algorithms(key, config)
            meant = home_of(key, canonical(section), fields)
            meant = meant or mistyped(key, canonical(section), fields)
            hint = f"see `{program()} train ENV --help`"
            if meant:
                hint = f"did you mean {_flag(meant)}?"
            raise InvalidValue(f"unknown setting {_flag(name)}; {hint}")
    return config


def describe(env: str | None, config: Config) -> str:
    """Every setting, with its value."""
    entries: list[tuple[str, Any, str]] = []
    for section, fields in config.fields.items():
        for key, field in fields.items():
            choices = field.metadata["rule"].choices
            about = field.metadata["help"] + (f": {', '.join(choices)}" if choices else "")
            entries.append((f"{section}.{key}", getattr(getattr(config, section), key), about))
    if catalog.locate(env):
        from puffer.ocean.definition import Definition

        definition = Definition.load(env)
        values = definition.values(config.env)
        entries += [(f"env.{k}", values[k], one.help) for k, one in definition.parameters.items()]
        entries += [(f"env.{k}", "FILE.npy", one.help) for k, one in definition.data.items()]
    else:
        entries += [(f"env.{key}", value, "") for key, value in config.env.items()]
        entries.append(("env.KEY", "VALUE", "a keyword for the env's creator"))
    lines = [f"settings for {printable(env)}:" if env else "default settings:"]
    room = max(shutil.get_terminal_size().columns - _HELP_COLUMN, 30)
    for key, value, about in entries:
        text = str(value).lower() if value is None or isinstance(value, bool) else value
        text = ",".join(value) if key in ("policy.drop", "train.teams") and value else text
        shown = printable(f"  {_flag(key)} {text} ").ljust(_HELP_COLUMN)
        lines.append((shown + f"\n{'':{_HELP_COLUMN}}".join(textwrap.wrap(about, room))).rstrip())
    return "\n".join(lines)


def _flag(name: str) -> str:
    return f"--{name.replace('_', '-')}"
