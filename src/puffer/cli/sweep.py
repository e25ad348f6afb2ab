"""Search for hyperparameters, confirm the best on fresh seeds, and write them for --config.

It varies the ranges under [sweep] in --config or in the env's own settings, or else ranges around
the usual settings. A setting given as a flag stays fixed. Run the same command again to resume.
"""

import argparse
import contextlib
import math
import re
import shlex
import sys
from collections import Counter
from pathlib import Path
from statistics import fmean
from typing import TYPE_CHECKING, Any

from puffer.cli import settings
from puffer.cli.output import add_json_flag, print_json, program, shown_path, stdout_reserved
from puffer.cli.streams import failures_ignored
from puffer.config.files import tuned_file
from puffer.config.settings import Config
from puffer.config.values import Rule
from puffer.errors import InvalidValue
from puffer.runs import run_folder
from puffer.util.extras import require_extra
from puffer.util.machine import usable_cores
from puffer.util.ranks import Ranks
from puffer.util.text import figure, printable

if TYPE_CHECKING:
    from puffer.sweep.ranges import Ranges
    from puffer.sweep.search import Finalist, Search
    from puffer.sweep.trial import Outcome

_NUMBERS = {
    "trials": Rule(int, low=1, high=10**6),
    "minutes": Rule(float, optional=True, low=0, high=10**9),
    "repeats": Rule(int, low=1, high=10**4),
    "confirm": Rule(int, low=1, high=10**4),
    "jobs": Rule(int, optional=True, low=1, high=10**4),
    "gpus": Rule(float, optional=True, low=0, high=64),
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s ENV [options] [--SECTION.KEY VALUE ...]"
    add = parser.add_argument
    add("env", metavar="ENV", help="a built-in env, NAME.h, a Gymnasium id or module:callable")
    add(
        "--objective",
        choices=("score", "time"),
        default="score",
        help="the best return, or the shortest training that reaches info.target_return",
    )
    add("--trials", metavar="N", default=100, help="in all, with earlier ones; default: 100")
    add("--minutes", metavar="M", help="start no trial after this long")
    add("--repeats", metavar="N", default=1, help="seeds for each trial; default: 1")
    add("--confirm", metavar="N", default=5, help="fresh seeds for each finalist; default: 5")
    add("--jobs", metavar="N", help="trials at once; by default, cores over --threads")
    add("--address", help="run trials on a Ray cluster: host:port, auto or local")
    add("--gpus", metavar="N", help="on Ray: the GPUs that each trial reserves")
    add("--out", metavar="DIR", type=Path, help="the sweep's folder; by default, one under runs/")
    add("--storage", metavar="URL", help="a database for Optuna, in place of DIR/study.db")
    add("--policy", metavar="MODULE:NAME", help="a torch module of your own")
    settings.add_arguments(parser)
    add_json_flag(parser)


def run(arguments: argparse.Namespace) -> None:
    require_extra("optuna", "sweep")
    from puffer.sweep import results
    from puffer.sweep.search import Plan, Search
    from puffer.training.seeds import sharing

    for name, rule in _NUMBERS.items():
        setattr(arguments, name, rule.read(getattr(arguments, name), f"--{name}"))
    env, config = arguments.env, settings.resolve(arguments, arguments.env)
    _refuse_mistakes(arguments, config)
    threads = config.train.threads or 1
    varied = _ranges(arguments, config)
    plan = Plan(
        env,
        sharing(config, threads),
        varied,
        arguments.objective,
        arguments.policy,
        arguments.repeats,
    )
    name = re.sub(r"[^A-Za-z0-9_-]+", "_", env)[-64:]
    folder = arguments.out or run_folder.RUNS / f"sweep-{name}-{plan.key}"
    with contextlib.ExitStack() as stack:
        stack.enter_context(stdout_reserved(arguments.json))
        stack.enter_context(failures_ignored())
        pool = stack.enter_context(_pool(arguments, threads))
        storage = stack.enter_context(results.opened(folder, plan, arguments.storage))
        search = Search(plan, storage)
        if earlier := len(search.finished()):
            print(f"resuming {shown_path(folder)} after {earlier} trials", file=sys.stderr)
        seconds = math.inf if arguments.minutes is None else arguments.minutes * 60
        for number, outcome in search.run(pool, arguments.trials, seconds):
            print(f"trial {number}: {_worded(outcome)}", file=sys.stderr, flush=True)
        print(f"confirming the best on {arguments.confirm} fresh seeds", file=sys.stderr)
        finalists = search.confirm(pool, arguments.confirm)
        results.write(folder, search, finalists, config)
        summary = _summary(search, finalists, folder)
    if arguments.json:
        print_json(summary)
    else:
        print(_as_text(arguments, summary))


def _refuse_mistakes(arguments: argparse.Namespace, config: Config) -> None:
    from puffer.vector.creators import locate

    Ranks.current().require_alone("a sweep")
    locate(arguments.env)
    if not config.train.eval_episodes:
        raise InvalidValue("a sweep compares evaluations, so train.eval_episodes cannot be 0")
    if arguments.objective == "time" and config.info.target_return is None:
        raise InvalidValue("--objective time needs a return to reach; give --info.target-return")
    if arguments.gpus is not None and arguments.address is None:
        raise InvalidValue("--gpus is for trials on Ray; give --address too")


def _ranges(arguments: argparse.Namespace, config: Config) -> "Ranges":
    from puffer.sweep import ranges

    files = filter(None, [arguments.config, tuned_file(arguments.env, config.train.algo)])
    found = next(
        filter(None, (ranges.from_file(one, config, arguments.env) for one in files)), None
    )
    if found is None:
        found = ranges.defaults(config, vary_length=arguments.objective == "time")
        if arguments.policy:
            del found["policy.hidden_size"], found["policy.activation"]
    for flag in arguments.settings:
        section, _, key = flag.partition(".")
        found.pop(ranges.name_of(section, key, arguments.env), None)
    if not found:
        raise InvalidValue("flags have fixed every setting that the sweep would vary")
    return found


def _pool(arguments: argparse.Namespace, threads: int) -> Any:
    from puffer.sweep import pools
    from puffer.vector.ray.cluster import checked_resources

    most = max(arguments.trials, arguments.confirm)
    if arguments.address is None:
        return pools.local(min(arguments.jobs or max(usable_cores() // threads, 1), most))
    needs = checked_resources({"CPU": threads, "GPU": arguments.gpus or 0})
    return pools.on_ray(arguments.address, needs, arguments.jobs, most)


def _worded(outcome: "Outcome") -> str:
    if outcome.error is not None:
        return "failed: " + printable(outcome.error.partition("\n")[0])
    result = "pruned" if outcome.score is None else f"return {figure(outcome.score)}"
    return f"{result} after {outcome.seconds:.3g} s"


def _summary(search: "Search", finalists: list["Finalist"], folder: Path) -> dict[str, Any]:
    from puffer.sweep import results

    def described(finalist: "Finalist") -> dict[str, Any]:
        return {
            "trial": finalist.trial,
            "settings": finalist.settings,
            "eval_return": fmean(finalist.scores),
            "seconds": finalist.seconds,
            "reached": sum(map(search.plan.reached, finalist.scores)),
            "seeds": len(finalist.outcomes),
        }

    states = Counter(trial.state.name for trial in search.finished())
    return {
        "sweep": folder,
        "config": folder / results.BEST,
        "plot": folder / results.PLOT,
        "trials": states.total(),
        "pruned": states["PRUNED"],
        "failed": states["FAIL"],
        "target_return": search.plan.config.info.target_return,
        "finalists": list(map(described, finalists)),
    }


def _as_text(arguments: argparse.Namespace, summary: dict[str, Any]) -> str:
    env, finalists = printable(arguments.env), summary["finalists"]
    lines = [
        f"Swept {env}: {summary['trials']} trials, of which {summary['pruned']} were pruned and "
        f"{summary['failed']} failed. On fresh seeds, best first:"
    ]
    for one in finalists:
        name = "start" if one["trial"] is None else f"trial {one['trial']}"
        line = f"  {name:<11} return {figure(one['eval_return'])} in {one['seconds']:.3g} s"
        if summary["target_return"] is not None:
            line += f"; {one['reached']} of {one['seeds']} reached {summary['target_return']:g}"
        lines.append(line)
    lines += [printable(f"  {name} = {value}") for name, value in finalists[0]["settings"].items()]
    command = f"train {shlex.quote(env)} --config {shown_path(summary['config'])}"
    if arguments.policy:
        command += f" --policy {shlex.quote(arguments.policy)}"
    return "\n".join(
        [*lines, f"  plot    {shown_path(summary['plot'])}", f"  next    {program()} {command}"]
    )
