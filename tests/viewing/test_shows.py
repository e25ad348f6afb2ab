import json
import sys
from types import SimpleNamespace

import numpy as np
import pygame
import pytest
from PIL import Image
from playing import make
from toy_envs import Counter

import puffer
from puffer.cli import main
from puffer.core.vec_env import engine_of
from puffer.policy.actors import RandomActor
from puffer.viewing.viewer import Viewer, make_for_viewing
from puffer.viewing.window import Window


@pytest.fixture(scope="module")
def checkpoint(tmp_path_factory):
    out = tmp_path_factory.mktemp("run")
    return str(puffer.train("cartpole", total_timesteps=1, threads=1, out=out).checkpoint)


@pytest.fixture
def keyboard(monkeypatch):
    """Taps one key before each frame of a window in memory, and then Escape. Gives the screens."""
    monkeypatch.setenv("SDL_VIDEODRIVER", "dummy")
    show, screens = Window.show, []

    def type_keys(*names):
        keys = iter(names)

        def tap_and_show(window, frame, fps):
            key = pygame.key.key_code(next(keys, "escape"))
            pygame.event.post(pygame.event.Event(pygame.KEYDOWN, key=key))
            pygame.event.post(pygame.event.Event(pygame.KEYUP, key=key))
            show(window, frame, 1000)
            screens.append(pygame.surfarray.array3d(pygame.display.get_surface()))

        monkeypatch.setattr(Window, "show", tap_and_show)
        return screens

    return type_keys


@pytest.mark.parametrize("name", ["pong", "g2048", "warehouse"])
def test_the_end_of_an_episode_is_seen_before_the_next_start(name):
    cut, going_on = (Viewer(engine_of(envs), 0) for envs in (make(name, max_steps=3), make(name)))
    for viewer in (cut, going_on):
        viewer.start([RandomActor(0)])
    for _ in range(3):
        frames, (expected,) = cut.step(), going_on.step()
    assert len(frames) > 2
    assert (frames[0] == expected).all()
    assert (frames[-1] == cut.engine.render(0)).all()
    assert (frames[-1] != expected).any()


@pytest.mark.parametrize(("env", "size"), [("cartpole", (512, 256)), ("CartPole-v1", (600, 400))])
def test_eval_records_a_video_and_scores_as_without_one(checkpoint, tmp_path, capfd, env, size):
    command = ["eval", checkpoint, "--env", env, "--episodes", "2", "--json"]
    assert main(command) == 0
    plain = json.loads(capfd.readouterr().out)
    assert main([*command, "--video", str(tmp_path / "a.gif"), "--video-seconds", "0.4"]) == 0
    assert json.loads(capfd.readouterr().out) == plain
    with Image.open(tmp_path / "a.gif") as gif:
        assert gif.size == size
        assert gif.n_frames > 2


def test_watch_shows_the_policy_until_escape(checkpoint, keyboard, capsys):
    screens = keyboard(*"xxxxx")
    assert main(["eval", checkpoint, "--watch", "--episodes", "1"]) == 0
    assert [screen.shape for screen in screens] == [(720, 360, 3)] * 6
    assert (screens[0] != screens[-1]).any()
    assert "return" in capsys.readouterr().out


def test_keys_play_a_game_to_its_end(keyboard, capsys):
    envs = make("tmaze", seed=3)
    keyboard("x", "up", "x", "up", "left" if envs.observations[0, 0] < 0 else "right")
    assert main(["play", "tmaze", "--seed", "3", "--env.length", "2"]) == 0
    assert capsys.readouterr().out.splitlines()[1:] == ["return 1"]


def test_the_other_agent_moves_while_a_person_waits(keyboard):
    screens = keyboard(*"4xx4xx")
    seed = next(seed for seed in range(20) if make("connect4", seed=seed).masks[0])
    assert main(["play", "connect4", "--seed", str(seed)]) == 0
    assert len({screen.tobytes() for screen in screens}) == 5  # no discs, and two moves each


def test_a_window_with_no_display_suggests_a_video(checkpoint, monkeypatch, capsys):
    monkeypatch.delenv("SDL_VIDEODRIVER", raising=False)
    monkeypatch.setattr(pygame.display, "init", lambda: None)
    monkeypatch.setattr(pygame.display, "get_driver", lambda: "offscreen")
    for command in (["play", "pong"], ["eval", checkpoint, "--watch"]):
        assert main(command) == 2
        assert "--video" in capsys.readouterr().err


def test_a_window_without_pygame_says_what_to_install(monkeypatch, capsys):
    monkeypatch.setitem(sys.modules, "pygame", None)
    assert main(["play", "pong"]) == 2
    assert "pip install pygame-ce" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("play pong --fps 0", "--fps"),
        ("play pong --train.seed 1", "only --env.KEY"),
        ("play pong --env.point 1", "did you mean points"),
        ("play pong --policy RUN", "no other agent"),
        ("play connect4 --policy RUN", "the policy is for"),
        ("eval RUN --video a.gif --video-seconds nan", "--video-seconds"),
        ("eval RUN --video a.png", ".gif or .mp4"),
    ],
)
def test_a_mistake_gets_a_message(checkpoint, capsys, words, message):
    assert main([checkpoint if word == "RUN" else word for word in words.split()]) == 2
    assert message in capsys.readouterr().err


class Easel(Counter):
    def __init__(self, render_mode=None):
        super().__init__()
        self.canvas = np.zeros((8, 8, 3), np.uint8) if render_mode == "rgb_array" else None

    def render(self):
        return self.canvas


def test_an_env_is_built_to_draw_if_its_creator_takes_a_render_mode(monkeypatch):
    creators = SimpleNamespace(
        Easel=Easel, blank=lambda: Easel(), loose=lambda **rest: Counter(**rest)
    )
    monkeypatch.setitem(sys.modules, "studio", creators)
    with make_for_viewing("studio:Easel", {}) as envs:
        assert Viewer(engine_of(envs), 0).frame.shape == (8, 8, 3)
    make_for_viewing("studio:loose", {}).close()
    with (
        make_for_viewing("studio:blank", {}) as envs,
        pytest.raises(puffer.EnvError, match="its creator must build it"),
    ):
        Viewer(engine_of(envs), 0)
