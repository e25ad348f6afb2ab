"""Writes frames to a GIF or an MP4 file."""

import contextlib
import math
import os
import shutil
import subprocess
import tempfile
import zlib
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from pathlib import Path

import numpy as np
from PIL import Image

from puffer.errors import InvalidValue

GIF_FPS = 30  # at most: viewers slow a much faster GIF down, so frames are left out instead
PALETTE_FRAMES = 12  # of a GIF, from which its colours are chosen


def check_path(path: Path) -> None:
    """Refuse a file that `write` could not make, before time is spent on its frames."""
    if path.suffix.lower() not in (".gif", ".mp4"):
        raise InvalidValue(f"a video's name must end in .gif or .mp4, not be {path}")
    if path.is_dir():
        raise InvalidValue(f"cannot write {path}: it is a folder")
    if not path.parent.is_dir():
        raise InvalidValue(f"cannot write {path}: there is no folder {path.parent}")
    if path.suffix.lower() == ".mp4":
        ffmpeg()


def write(path: Path, frames: Iterable[np.ndarray], fps: float) -> None:
    """Write one or more RGB frames. If that fails, whatever was at `path` is left as it was."""
    check_path(path)
    encode = _write_gif if path.suffix.lower() == ".gif" else _write_mp4
    with tempfile.TemporaryDirectory(dir=path.parent, prefix=".video-") as folder:
        draft = Path(folder, f"draft{path.suffix.lower()}").absolute()
        encode(draft, _checked(frames), fps)
        os.replace(draft, path)


def ffmpeg() -> str:
    """The path of the program that encodes MP4."""
    with contextlib.suppress(ImportError, RuntimeError):
        import imageio_ffmpeg

        return imageio_ffmpeg.get_ffmpeg_exe()
    if found := shutil.which("ffmpeg"):
        return found
    raise InvalidValue("an .mp4 needs ffmpeg: `pip install imageio-ffmpeg`, or write a .gif")


def as_rgb(frame: np.ndarray) -> np.ndarray:
    """A grey, RGB or RGBA frame as contiguous RGB. Its values are bytes, or from 0 to 1."""
    if frame.dtype.kind == "f" and frame.min() >= 0 and frame.max() <= 1:
        frame = np.rint(frame * 255).astype(np.uint8)
    if frame.dtype != np.uint8 or frame.shape[2] not in (1, 3, 4):
        raise InvalidValue(f"a frame must be uint8 RGB, not {frame.dtype} of shape {frame.shape}")
    return np.ascontiguousarray(frame.repeat(3, 2) if frame.shape[2] == 1 else frame[..., :3])


def _checked(frames: Iterable[np.ndarray]) -> Iterator[np.ndarray]:
    shape = None
    for frame in map(as_rgb, frames):
        shape = shape or frame.shape
        if frame.shape != shape:
            raise InvalidValue(
                f"a video's frames must keep their shape: {shape} became {frame.shape}"
            )
        yield frame


def _write_gif(path: Path, frames: Iterator[np.ndarray], fps: float) -> None:
    stride = math.ceil(fps / GIF_FPS)
    first = next(frames)
    packed = [
        zlib.compress(frame.data, 1) for frame in islice(chain([first], frames), 0, None, stride)
    ]

    def unpacked(data: bytes) -> np.ndarray:
        return np.frombuffer(zlib.decompress(data), np.uint8).reshape(first.shape)

    # With one palette and no dithering, what does not move is the same in every frame, and so
    # neither flickers nor takes up room.
    samples = [unpacked(data) for data in packed[:: math.ceil(len(packed) / PALETTE_FRAMES)]]
    palette = Image.fromarray(np.vstack(samples)).quantize(255, Image.Quantize.FASTOCTREE)
    images = (
        Image.fromarray(unpacked(data)).quantize(palette=palette, dither=Image.Dither.NONE)
        for data in packed
    )
    # A GIF counts time in hundredths of a second. Rounding each frame's end keeps the pace right.
    ends = 10 * np.round(np.arange(len(packed) + 1) * stride * 100 / fps).astype(int)
    durations = np.diff(ends).tolist()
    next(images).save(path, save_all=True, append_images=images, duration=durations, loop=0)


def _write_mp4(path: Path, frames: Iterator[np.ndarray], fps: float) -> None:
    first = next(frames)
    height, width, _ = first.shape
    source = f"-f rawvideo -pix_fmt rgb24 -s {width}x{height} -r {fps} -i pipe:0"
    # Players expect yuv420p, which needs even sides.
    target = "-vf pad=ceil(iw/2)*2:ceil(ih/2)*2 -pix_fmt yuv420p -movflags +faststart"
    command = [ffmpeg(), "-loglevel", "error", *source.split(), *target.split(), str(path)]
    with tempfile.TemporaryFile() as said:
        encoder = subprocess.Popen(command, stdin=subprocess.PIPE, stderr=said)
        assert encoder.stdin is not None
        try:
            with contextlib.suppress(BrokenPipeError), encoder.stdin:  # its status tells why
                for frame in chain([first], frames):
                    encoder.stdin.write(frame.data)
        finally:
            status = encoder.wait()
        if status != 0:
            said.seek(0)
            raise OSError(f"ffmpeg failed: {said.read().decode(errors='replace').strip()}")
