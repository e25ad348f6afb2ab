import sys

import imageio_ffmpeg
import numpy as np
import pytest
from PIL import Image, ImageSequence

from puffer.viewing import video


def shades(count, shape=(21, 31, 3)):
    return [np.full(shape, 20 * i, np.uint8) for i in range(count)]


def read_gif(path):
    with Image.open(path) as gif:
        return [
            (np.array(frame.convert("RGB"))[0, 0, 0], frame.info["duration"])
            for frame in ImageSequence.Iterator(gif)
        ]


@pytest.mark.parametrize("channels", [1, 3, 4])
def test_a_gif_keeps_its_frames_and_their_pace(tmp_path, channels):
    video.write(tmp_path / "a.gif", shades(6, (21, 31, channels)), 30)
    values, durations = zip(*read_gif(tmp_path / "a.gif"), strict=True)
    assert values == tuple(range(0, 120, 20))
    assert sum(durations) == 200


def test_a_fast_gif_leaves_frames_out_rather_than_slow_down(tmp_path):
    video.write(tmp_path / "a.gif", shades(8), 100)
    assert read_gif(tmp_path / "a.gif") == [(0, 40), (80, 40)]


def test_a_gif_may_have_one_frame(tmp_path):
    video.write(tmp_path / "a.gif", shades(1), 10)
    assert read_gif(tmp_path / "a.gif") == [(0, 100)]


def test_an_mp4_keeps_its_frames_even_with_odd_sides(tmp_path):
    video.write(tmp_path / "-a b.MP4", shades(6), 25)
    about, *frames = imageio_ffmpeg.read_frames(str(tmp_path / "-a b.MP4"))
    assert (about["size"], about["fps"]) == ((32, 22), 25)
    assert [frame[0] for frame in frames] == pytest.approx(range(0, 120, 20), abs=4)


@pytest.mark.parametrize("name", ["a.gif", "a.mp4"])
@pytest.mark.parametrize(
    ("bad", "message"),
    [(np.zeros((5, 5, 3), np.uint8), "keep their shape"), (np.full((21, 31, 3), 2.0), "uint8")],
)
def test_a_bad_frame_leaves_the_old_file_alone(tmp_path, name, bad, message):
    (tmp_path / name).write_text("old")
    with pytest.raises(ValueError, match=message):
        video.write(tmp_path / name, [*shades(2), bad], 10)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


@pytest.mark.parametrize(
    ("name", "message"),
    [("a.avi", ".gif or .mp4"), ("no/a.gif", "no folder"), ("d.gif", "a folder")],
)
def test_a_bad_path_is_refused(tmp_path, name, message):
    (tmp_path / "d.gif").mkdir()
    with pytest.raises(ValueError, match=message):
        video.write(tmp_path / name, shades(1), 10)


def test_an_mp4_without_ffmpeg_says_what_to_install(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "imageio_ffmpeg", None)
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(ValueError, match="imageio-ffmpeg"):
        video.write(tmp_path / "a.mp4", shades(1), 10)


def test_a_failing_encoder_is_reported(tmp_path, monkeypatch):
    monkeypatch.setattr(video, "ffmpeg", lambda: "false")
    with pytest.raises(OSError, match="ffmpeg failed"):
        video.write(tmp_path / "a.mp4", shades(3, (512, 512, 3)), 10)


def test_a_frame_of_fractions_is_scaled_to_bytes():
    assert video.as_rgb(np.array([[[0, 0.2, 1]]])).tolist() == [[[0, 51, 255]]]
