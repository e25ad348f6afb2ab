"""Time an env under random actions, in Puffer and in the usual other ways.

A step is one agent's step. The rows take short turns, and a speed-up is the median of a row's
ratios to the first. The last line is the fastest `puffer.make` call for this env.
Give the env's own parameters as `--env.KEY VALUE`.
"""

import argparse
import contextlib
from typing import Any

from puffer.cli.env_flags import add_env_flags, env_arguments
from puffer.cli.output import add_json_flag, print_json, stdout_reserved
from puffer.errors import InvalidValue
from puffer.util.machine import usable_cores

OCEAN_ENVS = 1024
ENVS_A_CORE = 8  # of Python envs


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("env", metavar="ENV", help="an Ocean name, Gymnasium id or module:callable")
    parser.add_argument(
        "--num-envs",
        type=int,
        metavar="N",
        help=f"default: {OCEAN_ENVS} for Ocean, else {ENVS_A_CORE} for each core",
    )
    parser.add_argument("--backend", metavar="B", help="of Puffer's backends, time only this one")
    parser.add_argument("--num-workers", type=int, metavar="N", help="processes for a Python env")
    parser.add_argument("--threads", type=int, metavar="N", help="for an Ocean or compiled env")
    parser.add_argument("--seconds", type=float, default=0.5, metavar="S", help="for each row")
    add_env_flags(parser)
    add_json_flag(parser)


def run(arguments: argparse.Namespace) -> None:
    from puffer.checks.contestants import Contestants
    from puffer.vector.creators import locate
    from puffer.vector.measure import compare, timer
    from puffer.vector.tune import as_arguments

    if not 0 < arguments.seconds < float("inf"):
        raise InvalidValue(f"--seconds must be a finite number above 0, not {arguments.seconds}")
    chosen = {key: getattr(arguments, key) for key in ("backend", "num_workers", "threads")}
    chosen = {key: value for key, value in chosen.items() if value is not None}
    with stdout_reserved(arguments.json), contextlib.ExitStack() as stack:
        source, num_envs = locate(arguments.env), arguments.num_envs
        if num_envs is None:
            num_envs = OCEAN_ENVS if source.is_ocean else ENVS_A_CORE * usable_cores()
        contestants = Contestants(stack, env_arguments(arguments))
        contestants.enter(arguments.env, source, num_envs, chosen)
        timers = {
            name: timer(step) for name, step in (contestants.peers | contestants.ours).items()
        }
        found = compare(timers, arguments.seconds)
    speedups = {name: found.ratio(name, next(iter(timers))) for name in timers}
    best = contestants.layouts[found.fastest(contestants.layouts)]
    line = f'puffer.make("{arguments.env}", {as_arguments(best)})'
    rows: list[dict[str, Any]] = [
        {
            "name": name,
            "steps_per_second": found.rate(name).median,
            "speedup": median,
            "speedup_quartiles": [low, high],
        }
        for name, (low, median, high) in speedups.items()
    ]
    if arguments.json:
        print_json({"env": arguments.env, "cores": usable_cores(), "rows": rows, "best": line})
        return
    width = max(map(len, timers))
    print(f"{arguments.env}, {best['num_envs']:,} envs, {usable_cores()} cores\n")
    print(f"{'':{width}}  {'steps/s':>14}  {'speed-up':>10}  quartiles")
    for row in rows:
        print(f"{row['name']:{width}}  {row['steps_per_second']:14,.0f}", end="  ")
        print("{1:9,.2f}x  {0:,.2f} to {2:,.2f}".format(*speedups[row["name"]]))
    print(f"\nFastest: {line}")
    if not best.get("copy", True):
        print("With copy=False, each step overwrites the arrays that the last one returned.")
