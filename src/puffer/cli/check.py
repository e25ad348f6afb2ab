"""Play an env at random and report what is wrong with it. An error makes the exit status 1.

An Ocean env also goes through the conformance suite, and you learn whether it vectorised.
Give the env's own parameters as `--env.KEY VALUE`.
"""

import argparse
import dataclasses
import textwrap
from functools import partial
from typing import TYPE_CHECKING

from puffer.cli.env_flags import add_env_flags, env_arguments
from puffer.cli.output import add_json_flag, print_json, stdout_reserved
from puffer.errors import InvalidValue, checked_int

if TYPE_CHECKING:
    from puffer.checks.diagnosis import Report


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "env", metavar="ENV", help="an Ocean name, NAME.h, a Gymnasium id or module:callable"
    )
    parser.add_argument(
        "--steps", type=int, default=1000, metavar="N", help="to play; default: 1000"
    )
    parser.add_argument(
        "--timeout",
        type=float,
        default=20.0,
        metavar="SECONDS",
        help="for a step, or a check of an Ocean env; default: 20",
    )
    add_env_flags(parser)
    add_json_flag(parser)


def run(arguments: argparse.Namespace) -> int:
    from puffer.checks import diagnosis
    from puffer.ocean import catalog
    from puffer.vector import creators, make

    if not 0 < arguments.timeout < float("inf"):
        raise InvalidValue(f"--timeout must be a positive number, not {arguments.timeout}")
    steps, env = checked_int("--steps", arguments.steps), arguments.env
    make_envs = partial(make, env, **env_arguments(arguments))
    with stdout_reserved(arguments.json):
        if catalog.locate(env):
            report = _check_ocean(env, make_envs, steps, arguments.timeout)
        else:
            creators.locate(env)  # a wrong name is the user's mistake, and not a finding
            report = diagnosis.diagnose(make_envs, steps, arguments.timeout)
    if arguments.json:
        findings = [dataclasses.asdict(finding) for finding in report.findings.values()]
        print_json({"env": env, "ok": report.ok, "findings": findings, **report.facts})
    else:
        _print(env, report)
    return 0 if report.ok else 1


def _check_ocean(env: str, make_envs: partial, steps: int, timeout: float) -> "Report":
    """The conformance suite goes first, because it survives an env that crashes or hangs."""
    from puffer.checks import diagnosis
    from puffer.checks.audit import audit

    found = audit(env, make_envs.keywords.get("env_kwargs", {}), timeout)
    report = diagnosis.Report() if found.errors else diagnosis.diagnose(make_envs, steps, None)
    report.facts = found.facts | report.facts
    for check, message in found.errors.items():
        report.add("error", check, message)
    for check, message in found.warnings.items():
        report.add("warning", check, message)
    return report


def _print(env: str, report: "Report") -> None:
    for name, fact in report.facts.items():
        if fact is not None:
            text = f"{fact:.4g}" if isinstance(fact, float) else str(fact)
            print(f"{name.replace('_', ' '):<19}{textwrap.shorten(text, 80, placeholder=' ...')}")
    levels = [finding.level for finding in report.findings.values()]
    for finding in report.findings.values():
        print(f"{finding.level}: {finding.message}")
    counts = [f"{level}s: {levels.count(level)}" for level in ("error", "warning")]
    print(f"{env}: {', '.join(counts) if levels else 'no problems found'}")
