"""Compile a Python env to C, check it against its Python, and time the two.

The build is cached, so `puffer train` and `make(compile=...)` then start at once. The exit status
is 1 if the env cannot be compiled. Give the env's own parameters as `--env.KEY VALUE`.
"""

import argparse

from puffer.cli.env_flags import add_env_flags, env_arguments
from puffer.cli.output import add_json_flag, print_json, stdout_reserved
from puffer.errors import InvalidValue
from puffer.util.text import printable

ENVS = 256


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("env", metavar="ENV", help="a Gymnasium id or module:callable")
    parser.add_argument("--num-envs", type=int, default=ENVS, metavar="N", help="to time")
    parser.add_argument("--seconds", type=float, default=0.5, metavar="S", help="to time each for")
    add_env_flags(parser)
    add_json_flag(parser)


def run(arguments: argparse.Namespace) -> int:
    from puffer.checks.compiling import try_compiling

    if not 0 < arguments.seconds < float("inf"):
        raise InvalidValue(f"--seconds must be a finite number above 0, not {arguments.seconds}")
    with stdout_reserved(arguments.json):
        found = try_compiling(
            arguments.env, arguments.num_envs, arguments.seconds, env_arguments(arguments)
        )
    if arguments.json:
        reasons = [site._asdict() | {"share": share} for site, share in found.reasons]
        print_json(
            {
                "compiled": found.refusal is None,
                "speed_up": found.speed_up,
                "python_share": found.python_share,
                "reasons": [
                    {key: one[key] for key in ("file", "line", "text", "reason", "share")}
                    for one in reasons
                ],
                "source": found.source,
            }
        )
    elif found.refusal:
        _print(found.refusal)
    else:
        print(f"{arguments.env} is compiled, and gave the same bytes as its Python")
        rate = f"{found.rate:,.0f} steps/s on one thread"
        print(f"speed-up  {found.speed_up:,.1f}x a plain loop, at {rate}")
        print(f"in Python {found.python_share:.2%} of steps")
        for site, share in found.reasons:
            _print(f"{share:9.2%} {site}")
        print(f"the C is  {found.source}")
    return 1 if found.refusal else 0


def _print(text: str) -> None:
    print("\n".join(map(printable, text.split("\n"))))
