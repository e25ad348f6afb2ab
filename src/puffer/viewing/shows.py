"""What can be done with a viewer: record it, watch it, or play on it."""

import math
from itertools import islice
from pathlib import Path

from puffer.policy.actors import Actor
from puffer.viewing import video
from puffer.viewing.controls import Controls
from puffer.viewing.viewer import Viewer
from puffer.viewing.window import Window

WAITING_FPS = 60  # while a game waits for a key


def record(viewer: Viewer, path: Path, seconds: float) -> None:
    video.write(path, islice(viewer.frames(), math.ceil(seconds * viewer.fps)), viewer.fps)


def watch(viewer: Viewer, window: Window) -> None:
    """Returns when the window is closed."""
    for frame in viewer.frames():
        window.show(frame, viewer.fps)
        if not window.is_open:
            return


def play(viewer: Viewer, controls: Controls, others: Actor, window: Window) -> None:
    """The keys play agent 0 until the window is closed. Each of its returns is printed."""
    name, batch, score, started = viewer.engine.name, viewer.engine.batch, 0.0, False
    viewer.start([controls, others])
    window.set_title(f"{name}: press a key to start")
    window.show(controls.drawn_on(viewer.frame), WAITING_FPS)
    while window.is_open:
        pressed, held = window.take_keys()
        started = started or bool(pressed)
        controls.press(pressed, held)
        if not started or (controls.chosen is None and batch.masks[0]):
            window.show(controls.drawn_on(viewer.frame), WAITING_FPS)
            continue
        frames = viewer.step()
        score += float(batch.rewards[0])
        window.set_title(f"{name}: {score:.5g}")
        if batch.terminals[0] or batch.truncations[0]:
            print(f"return {score:.5g}", flush=True)
            score = 0.0
        for frame in frames:
            window.show(controls.drawn_on(frame), viewer.fps)
        if batch.env_resets[0]:
            window.take_keys()  # they were meant for the last game
