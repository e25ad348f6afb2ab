"""What a sweep leaves in its folder: the winning settings, a table of trials and a plot."""

import contextlib
import csv
import io
from collections.abc import Iterator
from pathlib import Path
from statistics import fmean
from typing import Any

import optuna
import sqlalchemy

from puffer.config.files import as_toml
from puffer.config.settings import Config
from puffer.errors import InvalidValue
from puffer.runs import run_folder
from puffer.sweep import ranges
from puffer.sweep.search import Finalist, Plan, Search, outcome_of
from puffer.util.files import write_atomically

STUDY, BEST, TRIALS, PLOT = "study.db", "best.toml", "trials.csv", "sweep.png"
_MARK = ".sweep"  # holds the key of the plan


@contextlib.contextmanager
def opened(folder: Path, plan: Plan, url: str | None) -> Iterator[optuna.storages.BaseStorage]:
    """Hold the sweep's folder, and open its database: the one at `url`, or else its own."""
    with contextlib.ExitStack() as stack:
        storage = stack.enter_context(_database(url)) if url else None  # a typo makes no folder
        mark = folder / _MARK
        if not mark.is_file():
            write_atomically(run_folder.create(plan.env, folder) / _MARK, plan.key.encode())
        if mark.read_text() != plan.key:
            raise InvalidValue(
                f"{folder} holds a sweep with other settings or ranges; name another"
            )
        stack.enter_context(run_folder.held(folder))
        own = sqlalchemy.URL.create("sqlite", database=str(folder / STUDY))
        yield storage or stack.enter_context(_database(str(own)))


@contextlib.contextmanager
def _database(url: str) -> Iterator[optuna.storages.RDBStorage]:
    try:
        storage = optuna.storages.RDBStorage(url)
    except (sqlalchemy.exc.SQLAlchemyError, ImportError, ValueError) as error:
        reason = str(error).partition("\n")[0]
        raise InvalidValue(f"cannot open the sweep's database: {reason}") from None
    try:
        yield storage
    finally:
        storage.engine.dispose()


def write(folder: Path, search: Search, finalists: list[Finalist], config: Config) -> None:
    """`config` is the starting settings, without the limits that sharing a machine put on them."""
    best = as_toml(ranges.applied(config, finalists[0].settings))
    write_atomically(folder / BEST, best.encode())
    write_atomically(folder / TRIALS, _table(search).encode())
    write_atomically(folder / PLOT, _plot(search, finalists))


def _table(search: Search) -> str:
    text = io.StringIO()
    rows = csv.writer(text)
    rows.writerow(["trial", "state", "score", "seconds", *search.plan.ranges, "error"])
    for trial in search.finished():
        outcome, state = outcome_of(trial), trial.state.name.lower()
        settings = search.settings(trial).values()
        rows.writerow(
            [trial.number, state, outcome.score, outcome.seconds, *settings, outcome.error]
        )
    return text.getvalue()


def _plot(search: Search, finalists: list[Finalist]) -> bytes:
    from matplotlib.figure import Figure
    from matplotlib.ticker import LogLocator

    done = {trial.number: outcome_of(trial) for trial in search.finished()}
    points = [(o.seconds, o.score, number) for number, o in done.items() if o.score is not None]
    seconds, scores, numbers = zip(*points, strict=True)
    figure = Figure(figsize=(8, 5), dpi=120, layout="constrained")
    panel = figure.subplots()
    figure.colorbar(panel.scatter(seconds, scores, c=numbers, s=16, alpha=0.8), label="trial")
    marks = [(finalists[0], "winner", "*", 220)]
    marks += [(one, "starting settings", "s", 60) for one in finalists if one.trial is None]
    for finalist, name, marker, size in marks:
        style: dict[str, Any] = {"marker": marker, "edgecolors": "crimson", "facecolors": "none"}
        label = f"{name}, mean of {len(finalist.scores)} fresh seeds"
        panel.scatter(finalist.seconds, fmean(finalist.scores), size, label=label, **style)
    if (target := search.plan.config.info.target_return) is not None:
        panel.axhline(target, color="grey", linestyle="--", linewidth=1, label="target")
    panel.set(xscale="log", xlabel="seconds of training", ylabel="evaluation return")
    panel.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
    panel.xaxis.set_major_formatter("{x:g}")
    panel.xaxis.set_minor_formatter("")
    panel.grid(alpha=0.25)
    figure.legend(loc="outside lower center", ncols=3, frameon=False)
    image = io.BytesIO()
    figure.savefig(image, format="png")
    return image.getvalue()
