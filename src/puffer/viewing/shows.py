"""What can be done with a stage: record it, watch it, or play on it."""

import math
from itertools import islice
from pathlib import Path

from puffer.viewing import video
from puffer.viewing.controls import Controls
from puffer.viewing.stage import Player, Stage
from puffer.viewing.window import Window

WAITING_FPS = 60  # while a game waits for a key


def record(stage: Stage, player: Player, path: Path, seconds: float) -> None:
    video.write(path, islice(stage.frames(player), math.ceil(seconds * stage.fps)), stage.fps)


def watch(stage: Stage, player: Player, window: Window) -> None:
    """Returns when the window is closed."""
    for frame in stage.frames(player):
        window.show(frame, stage.fps)
        if not window.is_open:
            return


def play(stage: Stage, controls: Controls, others: Player, window: Window) -> None:
    """The keys play agent 0 until the window is closed. Each of its returns is printed."""
    envs, score, started = stage.envs, 0.0, False
    window.set_title(f"{envs.name}: press a key to start")
    window.show(stage.frame, WAITING_FPS)
    while window.is_open:
        pressed, held = window.take_keys()
        started = started or bool(pressed)
        own = controls.action(pressed, held)
        if not started or (own is None and envs.masks[0]):
            window.show(stage.frame, WAITING_FPS)
            continue
        actions = others()
        if own is not None:
            actions[0] = own
        frames = stage.step(actions)
        score += float(envs.rewards[0])
        window.set_title(f"{envs.name}: {score:.5g}")
        if envs.terminals[0] or envs.truncations[0]:
            print(f"return {score:.5g}", flush=True)
            score = 0.0
        for frame in frames:
            window.show(frame, stage.fps)
        if envs.env_resets[0]:
            window.take_keys()  # they were meant for the last game
