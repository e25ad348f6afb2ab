"""The `puffer` command. Each subcommand is a module with `add_arguments` and `run`.

A subcommand imports what is slow inside `run`, so that its help appears at once.
Once imported, the subcommands `list` and `compile` hide those built-ins in this module.
"""

import argparse
import os
import sys
from collections.abc import Sequence
from importlib import import_module
from typing import NoReturn

import puffer
from puffer.cli import streams
from puffer.errors import EnvError, InvalidValue, UserError, suggestion
from puffer.util.text import printable, say

COMMANDS = {
    "train": "train a policy",
    "eval": "score a trained policy",
    "sweep": "search for better hyperparameters",
    "check": "find what is wrong with an env",
    "compile": "compile a Python env to C, and time it",
    "play": "play an env with the keyboard",
    "plot": "draw learning curves",
    "new": "start an env of your own, in C",
    "bench": "time an env on each backend",
    "export": "write a policy as ONNX or as a C header",
    "list": "list the built-in envs",
    "doctor": "report this machine's cores, compiler, torch and GPU",
}
USER_MISTAKE, RUN_FAILED, INTERRUPTED = 2, 1, 130


class Parser(argparse.ArgumentParser):
    """Reports mistakes as InvalidValue, and takes `_` for `-` in a flag."""

    def error(self, message: str) -> NoReturn:
        raise InvalidValue(f"{message}; see `{self.prog} --help`")

    def parse(self, words: Sequence[str]) -> argparse.Namespace:
        """A parser with the default `settings` collects each `--section.key value` there."""
        flags = [flag for action in self._actions for flag in action.option_strings]
        takes_settings = self.get_default("settings") is not None
        plain, settings = [], {}
        remaining = iter(words)
        for word in remaining:
            flag, equals, value = word.partition("=")
            if not flag.startswith("--") or flag == "--":
                plain.append(word)
            elif takes_settings and "." in flag:
                given = value if equals else next(remaining, None)
                if given is None or given.startswith("--"):
                    raise InvalidValue(f"{flag} needs a value")
                settings[flag[2:].replace("-", "_")] = given
            elif flag.replace("_", "-") in flags:
                plain.append(flag.replace("_", "-") + equals + value)
            else:
                raise InvalidValue(f"unknown option {flag}; {self._nearest(flag, flags)}")
        arguments = self.parse_args(plain)
        if takes_settings:
            arguments.settings = settings
        return arguments

    @staticmethod
    def _nearest(flag: str, flags: list[str]) -> str:
        if "--config" in flags:  # the other commands take only the env's settings
            from puffer.config.settings import home_of, qualified_keys

            keys = [f"--{key.replace('_', '-')}" for key in qualified_keys()]
            meant = f"--{home_of(flag[2:]) or flag[2:]}"
            if (hint := suggestion(meant, flags + keys)).endswith("?"):
                return hint
        return suggestion(flag, flags)


def main(argv: Sequence[str] | None = None) -> int:
    """The exit status. An exception that is neither a mistake nor a failed run is left to rise."""
    streams.prepare()
    try:
        status = _dispatch(sys.argv[1:] if argv is None else argv) or 0
        sys.stdout.flush()
        return status
    except UserError as error:
        return _fail(error, USER_MISTAKE)
    except BrokenPipeError:
        return RUN_FAILED
    except (EnvError, FloatingPointError, OSError, MemoryError) as error:
        return _fail(error, RUN_FAILED)
    except KeyboardInterrupt:
        say("interrupted")
        return INTERRUPTED
    finally:
        streams.drop_unwritten(sys.stdout)
        streams.drop_unwritten(sys.stderr)


def _dispatch(words: Sequence[str]) -> int | None:
    if len(words) == 2 and words[0] == "help":
        words = words[1], "--help"
    if not words or words[0] in ("-h", "--help", "help"):
        print(_overview())
        return 0
    if words[0] == "--version":
        print(f"puffer {puffer.__version__}")
        return 0
    name = words[0]
    if name not in COMMANDS:
        raise InvalidValue(f"unknown command {name!r}; {suggestion(name, COMMANDS)}")
    command = import_module(f"puffer.cli.{name}")
    parser = Parser(
        prog=f"puffer {name}",
        description=command.__doc__,
        formatter_class=argparse.RawDescriptionHelpFormatter,
        allow_abbrev=False,
        conflict_handler="resolve",
    )
    command.add_arguments(parser)
    return command.run(parser.parse(words[1:]))


def _overview() -> str:
    commands = "\n".join(f"  {name:<9}{summary}" for name, summary in COMMANDS.items())
    return (
        "usage: puffer COMMAND ...\n\n"
        "A vectorized environment engine and trainer.\n\n"
        f"commands:\n{commands}\n\n"
        "Try `puffer train cartpole`, or `puffer COMMAND --help`."
    )


def _fail(error: BaseException, status: int) -> int:
    if os.environ.get("PUFFER_TRACEBACK"):
        raise error
    message = error.strerror if isinstance(error, OSError) and not error.filename else None
    lines = str(message or error).expandtabs(4).split("\n")
    say("error: " + "\n".join(map(printable, lines)))
    return status
