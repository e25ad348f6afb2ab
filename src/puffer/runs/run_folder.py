"""Makes and holds the folder for a run, and finds runs and checkpoints."""

import contextlib
import fcntl
import itertools
import os
import re
import time
from collections.abc import Iterator
from pathlib import Path

from puffer.errors import InvalidType, InvalidValue

RUNS = Path("runs")
CHECKPOINT = "checkpoint.safetensors"
BEST = "best.safetensors"
REPLAY = "replay.npz"
EARLIER = "earlier"
CONFIG = "config.toml"
ABOUT = "run.json"
RESULT = "result.json"
METRICS = "metrics.csv"
_LOCK = ".lock"


def create(env_name: str, out: str | os.PathLike[str] | None) -> Path:
    """A folder of this run's own: `out`, which must be new or empty, or one under runs/."""
    folder = RUNS if out is None else Path(out)
    with _refusing(folder):
        folder.mkdir(parents=True, exist_ok=True)
        if out is not None:
            if not _claim(folder):
                raise InvalidValue(
                    f"the folder {folder} is not empty; choose another, or resume the run in it"
                )
            return folder.absolute()
        name = re.sub(r"[^A-Za-z0-9_-]+", "_", env_name)[-64:]
        stem = f"{name}-{time.strftime('%Y%m%d-%H%M%S')}"
        for attempt in itertools.count(1):
            folder = RUNS / (stem if attempt == 1 else f"{stem}-{attempt}")
            with contextlib.suppress(FileExistsError):
                folder.mkdir()
                if _claim(folder):
                    break
        return folder.absolute()


def remove_if_unused(folder: Path) -> None:
    """Undo `create`, so that a mistake can be corrected and the same folder named again."""
    with contextlib.suppress(OSError):
        if [entry.name for entry in folder.iterdir()] == [_LOCK]:
            (folder / _LOCK).unlink()
            folder.rmdir()


@contextlib.contextmanager
def held(folder: Path) -> Iterator[None]:
    """Meanwhile no other run can write to the folder. The system lets go if we are killed."""
    with _refusing(folder):
        lock = (folder / _LOCK).open("ab")
    with lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise InvalidValue(f"the run in {folder} is still training") from None
        except OSError:
            pass  # some network file systems have no locks
        yield


def find_checkpoint(source: str | os.PathLike[str]) -> Path:
    """The file that a checkpoint's path, a run's folder or "latest" stands for."""
    if not isinstance(source, str | os.PathLike):
        raise InvalidType(
            f'a checkpoint is named by its path, its run\'s or "latest", not {source!r}'
        )
    path = Path(source)
    if source == "latest" and not path.exists():
        found = [*RUNS.glob(f"*/{CHECKPOINT}"), *RUNS.glob(f"*/*/{CHECKPOINT}")]
        if not found:
            raise InvalidValue(f"there is no run with a checkpoint under {RUNS.absolute()}")
        return max(found, key=lambda one: one.stat().st_mtime_ns)
    if path.is_dir():
        if not (path / CHECKPOINT).exists() and (inner := sorted(path.glob(f"*/{CHECKPOINT}"))):
            raise InvalidValue(f"{path} holds several runs; name one, such as {inner[0].parent}")
        path /= CHECKPOINT
    if not path.is_file():
        begun = (path.parent / CONFIG).is_file() and path.name == CHECKPOINT
        hint = f"; to start that run again, use --config {path.parent / CONFIG}" * begun
        raise InvalidValue(f"there is no checkpoint at {path}{hint}")
    return path


def find_folder(source: str) -> Path:
    """A folder, or that of the "latest" run."""
    if source == "latest" and not Path(source).exists():
        return find_checkpoint(source).parent
    if not Path(source).is_dir():
        raise InvalidValue(f"there is no run's folder at {source}")
    return Path(source)


def runs_in(folder: Path) -> list[Path]:
    """The runs that have a log: the folder itself, or those up to two levels below it."""
    found = [log.parent for depth in range(3) for log in folder.glob("*/" * depth + METRICS)]
    if not found:
        raise InvalidValue(f"there is no run with a {METRICS} in {folder}")
    return sorted(found)


def home_of(checkpoint: Path) -> Path | None:
    """The folder of the run that a checkpoint still lies in."""
    folder = checkpoint.parent.parent if checkpoint.parent.name == EARLIER else checkpoint.parent
    return folder if (folder / ABOUT).is_file() else None


def _claim(folder: Path) -> bool:
    """Whether the folder was empty. Of several runs that ask at once, only one is told so."""
    if any(folder.iterdir()):
        return False
    try:
        (folder / _LOCK).touch(exist_ok=False)
    except FileExistsError:
        return False
    return True


@contextlib.contextmanager
def _refusing(folder: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InvalidValue(f"cannot write to the folder {folder}: {error.strerror}") from None
