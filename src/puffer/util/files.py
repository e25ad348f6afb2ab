"""Replaces files so that, whenever we are killed, each is whole: the old one or the new."""

import contextlib
import os
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

from puffer.errors import InvalidValue


def write_atomically(path: Path, data: bytes, durable: bool = True) -> None:
    """`durable` waits for the disk, so that a power cut also leaves a whole file."""
    with writing_atomically(path, durable) as file:
        file.write(data)


@contextlib.contextmanager
def writing_atomically(path: Path, durable: bool = True) -> Iterator[BinaryIO]:
    with _replacing(path) as partial, partial.open("xb") as file:
        yield file
        if durable:
            file.flush()
            os.fsync(file.fileno())


def duplicate(source: Path, path: Path) -> None:
    """Give `path` the bytes of `source`, by a hard link where the file system has them."""
    try:
        with _replacing(path) as partial:
            os.link(source, partial)
    except OSError:
        write_atomically(path, source.read_bytes())


@contextlib.contextmanager
def _replacing(path: Path) -> Iterator[Path]:
    partial = path.with_name(f".{path.name}.partial")
    try:
        partial.unlink(missing_ok=True)  # one left by a kill may be a link to a file that we keep
        yield partial
        partial.replace(path)
    except OSError as error:
        raise OSError(error.errno, f"cannot write {path}: {error.strerror}") from None
    finally:
        with contextlib.suppress(OSError):
            partial.unlink()


def write_output(path: Path, data: bytes) -> None:
    """For a path that the user named."""
    try:
        write_atomically(path, data)
    except (FileNotFoundError, IsADirectoryError, NotADirectoryError, PermissionError) as error:
        raise InvalidValue(error.strerror) from None
