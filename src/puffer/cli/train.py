"""Train a policy, save it under runs/ and evaluate it.

Settings come from the defaults, then the env's tuned ones, then --config, then flags.
"""

import argparse
import sys
from typing import TYPE_CHECKING, Any

from puffer.cli import settings
from puffer.cli.output import add_json_flag, print_json, program, shown_path, stdout_reserved
from puffer.cli.streams import failures_ignored
from puffer.config.settings import Config
from puffer.config.values import Rule
from puffer.errors import InvalidValue
from puffer.util.modules import import_for_good
from puffer.util.ranks import Ranks
from puffer.util.text import figure, say

if TYPE_CHECKING:
    from puffer.training.resuming import Resume


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s ENV [options] [--SECTION.KEY VALUE ...]"
    parser.add_argument(
        "env",
        metavar="ENV",
        nargs="?",
        help="a built-in env, NAME.h, a Gymnasium id or module:callable",
    )
    parser.add_argument("-h", "--help", action="store_true", help="show this, with ENV's settings")
    settings.add_arguments(parser)
    parser.add_argument("--policy", metavar="MODULE:NAME", help="a torch module of your own")
    parser.add_argument("--out", metavar="DIR", help="the run's folder, new or empty")
    either = parser.add_mutually_exclusive_group()
    either.add_argument(
        "--resume",
        metavar="RUN",
        nargs="?",
        const="latest",
        help="continue a run: its folder, a checkpoint, or latest",
    )
    either.add_argument(
        "--seeds", metavar="N", help="train N seeds across the cores; report mean and interval"
    )
    parser.add_argument(
        "--init", metavar="RUN", help="start from the policy of a run or checkpoint"
    )
    parser.add_argument("--tensorboard", action="store_true", help="also log to RUN/tensorboard")
    parser.add_argument(
        "--wandb", metavar="PROJECT", nargs="?", const=True, help="also log to Weights & Biases"
    )
    add_json_flag(parser)
    parser.set_defaults(parser=parser)


def run(arguments: argparse.Namespace) -> int | None:
    env, resume, init = arguments.env, None, None
    if arguments.init is not None:
        from puffer.training.fine_tuning import Init

        if arguments.resume is not None:
            raise InvalidValue("--init starts a new run, so it does not go with --resume")
        init = Init.of(arguments.init)
    if arguments.resume is not None:
        from puffer.training import saved_env
        from puffer.training.resuming import Resume

        resume = Resume.of(arguments.resume)
        env = env or saved_env.trusted_name(resume.saved, "name the env on the command line too")
    config = settings.resolve(arguments, env, resume.config(env) if resume else None, init)
    if arguments.help:
        print(arguments.parser.format_help(), settings.describe(env, config), sep="\n")
        return None
    if env is None:
        raise InvalidValue(f"train needs an env, as in `{program()} train cartpole`")
    return _train(arguments, env, config, resume, init)


def _train(
    arguments: argparse.Namespace, env: str, config: Config, resume: "Resume | None", init: Any
) -> int | None:
    import_for_good("puffer.training.session")
    from puffer.cli import summaries
    from puffer.reporting import trackers
    from puffer.reporting.display import Display
    from puffer.training import session

    options = {
        "module": arguments.policy,
        "init": init,
        "trackers": trackers.chosen(arguments.tensorboard, arguments.wandb),
    }
    ranks = Ranks.current()
    if arguments.seeds is not None:
        ranks.require_alone("--seeds")
        return _run_seeds(arguments, config, options)
    signal = None
    try:
        with stdout_reserved(arguments.json), failures_ignored(), Display(env) as display:
            shown = [] if ranks.rank else [display]
            result = session.run(
                env,
                config,
                arguments.out,
                shown,
                resume=resume,
                watch=None if ranks.rank else display.evaluating,
                ranks=ranks,
                **options,
            )
    except session.Interrupted as interrupted:
        result, signal = interrupted.run, interrupted.signal
    if ranks.rank == 0 and arguments.json:
        print_json(summaries.as_json(result))
    elif ranks.rank == 0:
        print(summaries.as_text(env, config, arguments.policy, result, finished=signal is None))
    return signal and 128 + signal


def _run_seeds(
    arguments: argparse.Namespace, config: Config, options: dict[str, Any]
) -> int | None:
    from puffer.cli import summaries
    from puffer.runs import run_folder
    from puffer.training.callbacks import StopOnSignal
    from puffer.training.seeds import train_seeds

    env, first = arguments.env, config.train.seed
    seeds = range(first, first + Rule(int, low=1, high=100_000).read(arguments.seeds, "--seeds"))
    if not config.train.eval_episodes:
        raise InvalidValue("--seeds compares evaluations, so train.eval_episodes cannot be 0")
    folder, runs = run_folder.create(env, arguments.out), {}
    with stdout_reserved(arguments.json), failures_ignored(), StopOnSignal() as signals:
        try:
            for seed, result in train_seeds(env, config, seeds, folder, options, signals):
                runs[seed] = result
                score, work = figure(result.eval_return), summaries.work(result)
                print(f"seed {seed}: return {score} after {work}", file=sys.stderr, flush=True)
        finally:
            run_folder.remove_if_unused(folder)
    if signals.received:
        say(f"interrupted; the runs so far are in {shown_path(folder)}")
        return 128 + signals.received
    runs, target = dict(sorted(runs.items())), config.info.target_return
    if arguments.json:
        print_json(summaries.seeds_as_json(folder, runs, target))
    else:
        print(summaries.seeds_as_text(env, folder, runs, target))
    return None
