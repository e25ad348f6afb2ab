"""Makes the folder for a run, and finds checkpoints in such folders."""

import itertools
import os
import re
import tempfile
import time
from pathlib import Path

RUNS = Path("runs")
CHECKPOINT = "checkpoint.safetensors"


def create(env_name: str, out: str | os.PathLike[str] | None) -> Path:
    """A folder of this run's own: `out`, which must be new or empty, or one under runs/."""
    folder = RUNS if out is None else Path(out)
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        raise ValueError(f"cannot write to the folder {folder}: {error.strerror}") from None
    if out is not None:
        if any(folder.iterdir()):
            raise ValueError(f"the folder {folder} is not empty; choose another for the run")
        return folder.absolute()
    stem = f"{re.sub(r'[^A-Za-z0-9_-]+', '_', env_name)[-64:]}-{time.strftime('%Y%m%d-%H%M%S')}"
    for attempt in itertools.count(1):
        folder = RUNS / (stem if attempt == 1 else f"{stem}-{attempt}")
        try:
            folder.mkdir()
            break
        except FileExistsError:
            continue
    return folder.absolute()


def find_checkpoint(source: str | os.PathLike[str]) -> Path:
    """The file that a checkpoint's path, a run's folder or "latest" stands for."""
    path = Path(source)
    if source == "latest" and not path.exists():
        found = list(RUNS.glob(f"*/{CHECKPOINT}"))
        if not found:
            raise ValueError(f"there is no run with a checkpoint under {RUNS.absolute()}")
        return max(found, key=lambda one: one.stat().st_mtime_ns)
    if path.is_dir():
        path /= CHECKPOINT
    if not path.is_file():
        raise ValueError(f"there is no checkpoint at {path}")
    return path
