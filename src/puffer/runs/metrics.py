"""metrics.csv: a row for each logged update, and a column for each number that we know."""

import csv
import io
import time
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from puffer.errors import InvalidValue
from puffer.runs.progress import Progress
from puffer.util.files import write_atomically

Row = dict[str, Any]

_OWN = (
    "steps",
    "updates",
    "seconds",
    "steps_per_second",
    "episodes",
    "episode_return",
    "episode_length",
    "eval_return",
)
_OF_TEAMS = ("steps", "episodes", "episode_return", "episode_length", "eval_return")
_DENSE_BITS = 9
_FLUSH_SECONDS = 1.0


def row_of(progress: Progress) -> Row:
    row = {name: getattr(progress, name) for name in _OWN}
    row |= vars(progress.losses) | vars(progress.rates)
    row |= {"env_seconds": progress.env_seconds, "learn_seconds": progress.learn_seconds}
    for team, own in progress.teams.items():
        numbers = {name: getattr(own, name) for name in _OF_TEAMS} | vars(own.losses)
        row |= {f"{team}/{name}": value for name, value in numbers.items()}
    # The prefix also keeps a spreadsheet from taking an env's key for a formula.
    return row | {f"env/{key}": value for key, value in progress.infos.items()}


def is_due(updates: int, interval: int | None) -> bool:
    """By default the first 512 updates have a row each; each doubling then adds 256 rows."""
    return updates % (interval or 1 << max(updates.bit_length() - _DENSE_BITS, 0)) == 0


def read(path: Path) -> list[dict[str, str]]:
    """The whole rows in a log. A kill may have cut the last one short."""
    text = path.read_text(encoding="utf-8-sig", errors="replace")
    try:
        rows = list(csv.DictReader(io.StringIO(text[: text.rfind("\n") + 1])))
    except csv.Error as error:
        raise InvalidValue(f"{path} is not a run's log: {error}") from None
    for line, row in enumerate(rows, 2):
        if None in row or not (row.get("updates") or "").isdecimal():
            raise InvalidValue(f"{path} is not a run's log, or is damaged: see its line {line}")
    return rows


class Log:
    """Starts the file again with the rows in `earlier`, and appends to it."""

    def __init__(self, path: Path, earlier: list[Row]) -> None:
        self._path = path
        self._columns = dict.fromkeys(earlier[0] if earlier else ())
        self._waiting: list[Row] = []
        self._flushed = time.monotonic()
        if path.exists() or earlier:
            self._rewrite(earlier)

    def write(self, row: Row) -> None:
        self._waiting.append(row)
        if time.monotonic() - self._flushed >= _FLUSH_SECONDS:
            self.flush()

    def flush(self) -> None:
        rows, self._waiting, self._flushed = self._waiting, [], time.monotonic()
        if not rows:
            return
        if rows[-1].keys() <= self._columns.keys():  # a row has every key of those before it
            with self._path.open("ab") as file:
                file.write(self._lines(rows))
        else:
            earlier = read(self._path) if self._columns else []
            self._columns |= dict.fromkeys(rows[-1])
            self._rewrite([*earlier, *rows], durable=bool(earlier))

    def _rewrite(self, rows: list[Row], durable: bool = True) -> None:
        header = [{name: name for name in self._columns}] if rows else []
        write_atomically(self._path, self._lines([*header, *rows]), durable)

    def _lines(self, rows: Iterable[Row]) -> bytes:
        text = io.StringIO()
        csv.writer(text, lineterminator="\n").writerows(
            [f"{cell:.7g}" if isinstance(cell, float) else cell for cell in cells]
            for cells in (map(row.get, self._columns) for row in rows)
        )
        return text.getvalue().encode()
