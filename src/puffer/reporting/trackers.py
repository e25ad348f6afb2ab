"""Copies the log's rows to TensorBoard or to Weights & Biases."""

import contextlib
import os
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

from puffer.config.settings import Config
from puffer.errors import InvalidType, InvalidValue
from puffer.runs.metrics import Row
from puffer.util.extras import require_extra
from puffer.util.files import write_atomically

DEFAULT_PROJECT = "puffer"


# Given the folder, the config and the steps so far, it opens something that takes the log's rows.
Tracker = Callable[[Path, Config, int], contextlib.AbstractContextManager[Callable[[Row], None]]]


def chosen(tensorboard: bool, wandb: bool | str | None) -> list[Tracker]:
    """They are not settings, so that no checkpoint or config can switch one on."""
    if not isinstance(tensorboard, bool) or not isinstance(wandb, bool | str | None):
        raise InvalidType("tensorboard must be True or False, and wandb that or a project's name")
    trackers: dict[str, Tracker] = {}
    if tensorboard:
        trackers["tensorboard"] = _tensorboard
    if wandb:
        trackers["wandb"] = partial(_wandb, DEFAULT_PROJECT if wandb is True else wandb)
    for package in trackers:
        require_extra(package, package)
    return list(trackers.values())


def _numbers(row: Row) -> dict[str, float]:
    return {name: value for name, value in row.items() if value is not None}


@contextlib.contextmanager
def _tensorboard(folder: Path, config: Config, steps: int) -> Iterator[Callable[[Row], None]]:
    from tensorboard.compat.proto.event_pb2 import Event, SessionLog
    from tensorboard.compat.proto.summary_pb2 import Summary
    from tensorboard.summary.writer.event_file_writer import EventFileWriter

    def write(row: Row) -> None:
        values = [Summary.Value(tag=k, simple_value=v) for k, v in _numbers(row).items()]
        add(step=row["steps"], summary=Summary(value=values))

    def add(**fields: Any) -> None:
        writer.add_event(Event(wall_time=time.time(), **fields))

    writer = EventFileWriter(str(folder / "tensorboard"), max_queue_size=1000, flush_secs=5)
    with contextlib.closing(writer):
        # This hides whatever a killed run had logged beyond its last checkpoint.
        add(step=steps + 1, session_log=SessionLog(status=SessionLog.START))
        yield write


@contextlib.contextmanager
def _wandb(
    project: str, folder: Path, config: Config, steps: int
) -> Iterator[Callable[[Row], None]]:
    import wandb

    kept_id = folder / "wandb-id"
    if not kept_id.exists():
        write_atomically(kept_id, os.urandom(6).hex().encode())
    try:
        run = wandb.init(
            project=project,
            name=folder.name,
            id=kept_id.read_text().strip(),
            resume="allow",
            dir=str(folder),
            config=config.as_layer(),
            settings=wandb.Settings(console="off"),  # it would capture the dashboard
        )
    except wandb.Error as error:
        raise InvalidValue(f"Weights & Biases cannot start: {error}") from None
    with run:
        # W&B ignores a `step` below its latest, as those after a resume from a kill would be.
        run.define_metric("*", step_metric="steps")
        yield lambda row: run.log(_numbers(row) | {"steps": row["steps"]})
