"""Draw learning curves against steps and against time.

Runs that differ only by their seed are drawn as a mean, with its 95% interval.
"""

import argparse
from pathlib import Path

from puffer.cli.output import shown_path
from puffer.errors import InvalidValue
from puffer.runs import run_folder


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "runs", metavar="RUN", nargs="*", help="a run's folder, a folder of runs, or latest"
    )
    parser.add_argument(
        "--out",
        metavar="FILE",
        type=Path,
        help="a .png or .svg; by default plot.png, in RUN if there is only one",
    )
    parser.add_argument(
        "--metric",
        metavar="NAME",
        default="episode_return",
        help="a column of metrics.csv; default: %(default)s",
    )


def run(arguments: argparse.Namespace) -> None:
    roots = [run_folder.find_folder(source) for source in arguments.runs or ["latest"]]
    out = arguments.out or (roots[0] if len(roots) == 1 else Path()) / "plot.png"
    if out.suffix.lower() not in (".png", ".svg"):
        raise InvalidValue(f"--out must end in .png or .svg, unlike {out}")
    from puffer.training.outputs import plot

    print(f"wrote {shown_path(plot(roots, out, metric=arguments.metric))}")
