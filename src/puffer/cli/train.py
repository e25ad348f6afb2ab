"""Train a policy with PPO, save it under runs/ and evaluate it.

Settings come from the defaults, then the env's tuned ones, then --config, then flags.
"""

import argparse
import shlex
import sys
import time
from typing import TYPE_CHECKING, Any

from puffer.cli.output import add_json_flag, print_json, program, shown_path, stdout_reserved
from puffer.errors import suggestion
from puffer.ocean import catalog
from puffer.training import config_files
from puffer.training.config import FIELDS, Config, key_name, qualified_keys
from puffer.training.text import count, printable
from puffer.training.values import canonical, guess

if TYPE_CHECKING:
    from puffer.training.loop import Progress
    from puffer.training.session import Run

_SHORT_FLAGS = ("seed", "learner", "device", "threads")  # of [train] settings
_JSON_KEYS = (
    "checkpoint",
    "learner",
    "device",
    "steps",
    "seconds",
    "steps_per_second",
    "eval_return",
    "target_return",
)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s ENV [options] [--SECTION.KEY VALUE ...]"
    parser.add_argument(
        "env", metavar="ENV", nargs="?", help="a built-in env, a Gymnasium id or module:callable"
    )
    parser.add_argument("-h", "--help", action="store_true", help="show this, with ENV's settings")
    for key in _SHORT_FLAGS:
        about = FIELDS["train"][key].metadata
        parser.add_argument(
            f"--{key}", metavar="|".join(about["rule"].choices) or "N", help=about["help"]
        )
    parser.add_argument("--config", metavar="FILE", help="a file of settings")
    parser.add_argument("--policy", metavar="MODULE:NAME", help="a torch module of your own")
    parser.add_argument("--out", metavar="DIR", help="the run's folder, new or empty")
    parser.add_argument(
        "--resume", metavar="RUN", help="go on with a run: latest, its folder or a checkpoint"
    )
    add_json_flag(parser)
    parser.set_defaults(settings={}, parser=parser)


def run(arguments: argparse.Namespace) -> int | None:
    env, resume = arguments.env, None
    if arguments.resume:
        from puffer.training.resuming import Resume

        resume = Resume.of(arguments.resume)
        env = env or resume.saved.trusted_env("name the env on the command line too")
    config = resolve(arguments, resume.saved.config if resume else None)
    if arguments.help:
        print(arguments.parser.format_help(), _settings_help(env, config), sep="\n")
        return None
    if env is None:
        raise ValueError(f"train needs an env, as in `{program()} train cartpole`")
    from puffer.training import session

    signal = None
    try:
        with stdout_reserved(arguments.json):
            result = session.run(
                env,
                config,
                arguments.out,
                [_ProgressLines()],
                resume=resume,
                module=arguments.policy,
            )
    except session.Interrupted as interrupted:
        result, signal = interrupted.run, interrupted.signal
    if arguments.json:
        print_json({"run": result.folder, **{key: getattr(result, key) for key in _JSON_KEYS}})
    else:
        print(_summary(env, result, finished=signal is None))
    return signal and 128 + signal


def resolve(arguments: argparse.Namespace, base: Config | None = None) -> Config:
    """The settings that a command line asks for, over `base` or the env's tuned ones."""
    config = base or config_files.tuned(arguments.env)
    if arguments.config:
        config = config_files.apply_file(config, arguments.config)
    short = {f"train.{key}": getattr(arguments, key) for key in _SHORT_FLAGS}
    for name, text in (
        arguments.settings | {k: v for k, v in short.items() if v is not None}
    ).items():
        section, _, key = name.partition(".")
        if canonical(section) == "env":
            config = config.updated({"env": {key: guess(text)}})
        elif key_name(key) in FIELDS.get(canonical(section), ()):
            config = config.updated({section: {key: text}})
        else:
            homes = [known for known in qualified_keys() if known.endswith(f".{key}")]
            hint = suggestion(_flag(name), map(_flag, homes or qualified_keys()))
            if not hint.endswith("?"):
                hint = f"see `{program()} train ENV --help`"
            raise ValueError(f"unknown setting {_flag(name)}; {hint}")
    return config


def _flag(name: str) -> str:
    return f"--{name.replace('_', '-')}"


def _settings_help(env: str | None, config: Config) -> str:
    entries: list[tuple[str, Any, str]] = []
    for section, fields in FIELDS.items():
        for key, field in fields.items():
            choices = field.metadata["rule"].choices
            about = field.metadata["help"] + (f": {', '.join(choices)}" if choices else "")
            entries.append((f"{section}.{key}", getattr(getattr(config, section), key), about))
    if name := catalog.find(env or ""):
        from puffer.ocean.definition import Definition

        definition = Definition(name)
        for key, value in definition.values(config.env).items():
            entries.append((f"env.{key}", value, definition.parameters[key].help))
    else:
        entries += [(f"env.{key}", value, "") for key, value in config.env.items()]
        entries.append(("env.KEY", "VALUE", "a keyword for the env's creator"))
    lines = []
    for key, value, about in entries:
        shown = f"{_flag(key)} {value if isinstance(value, str) else str(value).lower()}"
        lines.append(f"  {shown:<38} {about}")
    return "\n".join([f"settings for {env}:" if env else "default settings:", *lines])


class _ProgressLines:
    """A line on standard error each second."""

    def __init__(self) -> None:
        self._shown = time.monotonic()

    def __call__(self, progress: "Progress") -> None:
        if time.monotonic() - self._shown < 1:
            return
        self._shown = time.monotonic()
        done = min(progress.steps / progress.total_steps, 1)
        score = "-" if progress.episode_return is None else f"{progress.episode_return:.5g}"
        print(
            f"{done:4.0%}  {count(progress.steps):>6} steps  "
            f"{count(progress.steps_per_second):>6} steps/s  return {score}",
            file=sys.stderr,
        )


def _summary(env: str, result: "Run", finished: bool) -> str:
    folder = shown_path(result.folder or "")
    lines = [
        f"{'Trained' if finished else 'Interrupted'} {printable(env)}: "
        f"{count(result.steps)} steps in {result.seconds:.3g} s "
        f"({count(result.steps_per_second)} steps/s, {result.learner} learner)"
    ]
    if result.eval_return is not None:
        line = f"  return  {result.eval_return:.5g}"
        if (target := result.target_return) is not None:
            verdict = "reached" if result.eval_return >= target else "not reached"
            line += f" (target {target:g}: {verdict})"
        lines.append(line)
    command = "eval" if finished else f"train {shlex.quote(printable(env))} --resume"
    lines += [f"  saved   {folder}", f"  next    {program()} {command} {folder}"]
    return "\n".join(lines)
