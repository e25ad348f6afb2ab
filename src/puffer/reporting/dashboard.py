"""Draws a run's progress for a terminal. Only a run that lasts long enough to be seen loads it."""

import dataclasses
import sys
from collections.abc import Sequence
from typing import Any, cast

from rich import box
from rich.cells import cell_len
from rich.console import Console, Group, RenderableType
from rich.live import Live
from rich.panel import Panel
from rich.text import Text

from puffer.reporting.view import View
from puffer.runs.progress import Progress
from puffer.util.text import count, duration, figure, is_terminal, printable

_WIDEST = 100
_LONGEST_LABEL = 27  # that may cost a column
_VALUE = 9
_GAP = 3
_CURVE_ROWS = 6
_BARS = " ▁▂▃▄▅▆▇█"
_ASCII_BARS = "  ..::###"


class Dashboard:
    """A panel on standard error that redraws in place, below anything else that is printed."""

    def __init__(self, title: str) -> None:
        self._title = title
        self._live = Live(
            console=Console(stderr=True),
            auto_refresh=False,
            redirect_stdout=is_terminal(
                sys.stdout
            ),  # rich would send a file's share to the terminal
        )
        self._live.start()

    def show(self, view: View) -> None:
        # The cursor waits on a line of its own, where an echoed ^C cannot wrap and shift the panel.
        self._live.update(Group(panel(self._title, view, self._live.console), ""), refresh=True)

    def close(self) -> None:
        self._live.stop()


def panel(title: str, view: View, console: Console) -> RenderableType:
    """Everything is `Text`, which rich never reads as markup."""
    width = min(console.width, _WIDEST) - 4
    progress, plain = view.progress, console.options.ascii_only
    numbers = _grid(_numbers(view), width)
    ending = [Text(), _time_split(progress, width, plain)]
    room = console.height - 5 - len(numbers) - len(ending)
    curve = _curve(view.returns, width, min(_CURVE_ROWS, room - 1), plain)
    room -= len(curve) + 1
    infos = _grid([(key, figure(mean)) for key, mean in progress.infos.items()], width)
    if len(infos) > room > 0:
        infos[room - 1 :] = [Text("and more in metrics.csv", "dim")]
    if infos and room > 0:
        ending = [Text(), *infos, *ending]
    lines = [_bar(view, width, plain), Text(), *curve, *numbers, *ending]
    body = Text("\n", no_wrap=True, overflow="crop").join(lines)
    heading = Text(printable(title), "bold")
    return Panel(body, box.ROUNDED, title=heading, title_align="left", width=width + 4)


def _bar(view: View, width: int, plain: bool) -> Text:
    progress = view.progress
    words = (
        f" {view.done:4.0%}  {count(progress.steps)} of {count(progress.total_steps)} steps"
        f"  {duration(view.seconds_left)} left"
    )
    length = max(width - max(len(words), 40), 0)
    filled = round(length * view.done)
    full, empty = "#-" if plain else "━─"
    return Text.assemble((full * filled, "cyan"), (empty * (length - filled), "dim"), words)


def _numbers(view: View) -> list[tuple[str, str]]:
    """For three columns: the run's own numbers, and then the algorithm's."""
    progress = view.progress
    own = [
        ("return", figure(progress.episode_return)),
        ("eval return", figure(view.eval_return))
        if view.eval_return is not None
        else ("episodes", count(progress.episodes)),
        ("episode length", figure(progress.episode_length)),
        ("steps/s", count(view.steps_per_second)),
    ]
    own += [(f"{name} return", figure(one.episode_return)) for name, one in progress.teams.items()]
    cells = own + [
        (field.metadata["label"], figure(getattr(numbers, field.name)))
        for numbers in (progress.losses, progress.rates)
        for field in dataclasses.fields(cast(Any, numbers))
        if "label" in field.metadata
    ]
    cells.append(("elapsed", duration(progress.seconds)))
    rows = -(-len(cells) // 3)
    return [cell for row in range(rows) for cell in cells[row::rows]]


def _grid(cells: Sequence[tuple[str, str]], width: int) -> list[Text]:
    longest = max((cell_len(label) for label, _ in cells), default=0)
    columns = max(1, min(3, (width + _GAP) // (min(longest, _LONGEST_LABEL) + _VALUE + _GAP)))
    each = (width + _GAP) // columns - _GAP
    lines = []
    for first in range(0, len(cells), columns):
        line = Text()
        for label, value in cells[first : first + columns]:
            name = Text(label, "dim")
            name.truncate(max(each - len(value) - 1, 1), pad=True)
            line.append_text(name).append(f" {value}{' ' * _GAP}")
        lines.append(line)
    return lines


def _curve(returns: Sequence[float], width: int, height: int, plain: bool) -> list[Text]:
    """The return over the run so far, stretched to the width."""
    if not returns or height < 2:
        return []
    low, high, bars = min(returns), max(returns), _ASCII_BARS if plain else _BARS
    labels = [figure(high), *[""] * (height - 2), figure(low)]
    margin = max(7, *map(len, labels))
    last = max(width - margin - 2, 1)
    values = [returns[round(column * (len(returns) - 1) / last)] for column in range(last + 1)]
    eighths = [1 + round((v - low) / (high - low or 1) * (8 * height - 1)) for v in values]
    lines = [
        Text.assemble(
            (f"{label:>{margin}} ", "dim"),
            ("".join(bars[min(max(level - 8 * row, 0), 8)] for level in eighths), "green"),
        )
        for label, row in zip(labels, reversed(range(height)), strict=True)
    ]
    return [*lines, Text()]


def _time_split(progress: Progress, width: int, plain: bool) -> Text:
    playing = progress.seconds - progress.learn_seconds
    parts = {"rollouts": playing}
    if progress.env_seconds is not None:
        parts = {"env": progress.env_seconds, "inference": max(playing - progress.env_seconds, 0)}
    parts["learning"] = progress.learn_seconds
    legend, bar, done = Text(), Text(), 0.0
    length = max(width - 44, 0)
    for (name, seconds), color in zip(parts.items(), ("yellow", "magenta", "blue"), strict=False):
        share = seconds / progress.seconds
        legend.append(f"  {name} ", color).append(f"{share:.0%}")
        done += share
        bar.append(("#" if plain else "━") * (round(done * length) - len(bar)), color)
    return Text.assemble(("time ", "dim"), bar, legend)
