"""What a person sees while a run trains."""

import io
import os
import pty
import re
import signal
from dataclasses import replace

import pytest
from rich.cells import cell_len
from rich.console import Console
from small_runs import start, train

from puffer.reporting import display
from puffer.reporting.dashboard import panel
from puffer.reporting.view import View


@pytest.fixture(scope="module")
def history():
    seen = []
    train("cartpole", updates=30, callbacks=seen.append)
    return seen


def drawn(history, width=80, height=24, title="cartpole", encoding="utf-8", **changes):
    view = View(history[0])
    for progress in history:
        view.add(replace(progress, **changes))
    file = io.TextIOWrapper(io.BytesIO(), encoding)
    console = Console(file=file, width=width, height=height, color_system=None)
    console.print(panel(title, view, console))
    file.seek(0)
    return file.read()


def test_80_columns_hold_every_measure(history):
    last, text = history[-1], drawn(history, infos={"score": 12.5})
    for label, value in {
        "return": last.episode_return,
        "policy loss": last.losses.policy_loss,
        "value loss": last.losses.value_loss,
        "KL": last.losses.approx_kl,
        "clip fraction": last.losses.clip_fraction,
        "explained var.": last.losses.explained_variance,
        "score": 12.5,
    }.items():
        assert float(re.search(rf"{label} +(\S+)", text)[1]) == pytest.approx(value, 1e-3, 1e-3)
    assert re.search(
        r"100% .* left.*█.*steps/s.*env \d+%  inference \d+%  learning \d+%", text, re.S
    )


@pytest.mark.parametrize(("width", "height"), [(80, 24), (200, 60), (50, 30), (80, 14), (12, 24)])
@pytest.mark.parametrize("encoding", ["utf-8", "ascii"])
def test_the_panel_fits_the_terminal(history, width, height, encoding):
    infos = {f"a_rather_long_name_for_measure_{index}": -1e-9 for index in range(40)}
    lines = drawn(history, width, height, encoding=encoding, infos=infos).splitlines()
    assert len(lines) < height
    assert {cell_len(line) for line in lines} == {min(width, 100)}


def test_text_from_an_env_is_not_markup(history):
    text = drawn(history, title="[red]x[/]\x1b[2J", infos={"[/bold] :smile:": 1.0})
    assert "[red]x[/]\\x1b[2J" in text
    assert "[/bold] :smile:" in text


def test_the_curve_needs_bounded_memory(history):
    view = View(history[0])
    for updates in range(5000):
        view.add(replace(history[0], updates=updates, episode_return=float(updates)))
    assert len(view.returns) < 512
    assert (view.returns[0], view.returns[-1] > 4950) == (0, True)


def test_a_short_run_shows_nothing_and_a_longer_one_plain_lines(capsys, monkeypatch):
    monkeypatch.setattr(display, "_QUIET_SECONDS", 1000)
    train("cartpole", dashboard=True)
    assert capsys.readouterr() == ("", "")
    monkeypatch.setattr(display, "_QUIET_SECONDS", 0)
    train("cartpole", dashboard=True)
    assert re.match(r" 25% +64 steps .* left  return \S+\n", capsys.readouterr().err)


def test_a_terminal_gets_the_dashboard_and_its_cursor_back_after_ctrl_c(tmp_path):
    ours, theirs = pty.openpty()
    words = ["train", "cartpole", "--train.total-timesteps=1e12", "--threads=1", "--json"]
    process = start(*words, stderr=theirs, cwd=tmp_path, env=os.environ | {"TERM": "xterm"})
    os.close(theirs)
    shown, interrupted = b"", False
    try:
        with open(ours, "rb", buffering=0) as terminal:
            while more := terminal.read(65536):
                shown += more
                if b"learning" in shown and not interrupted:
                    process.send_signal(signal.SIGINT)
                    interrupted = True
    except OSError:  # how Linux says that the other end has closed
        pass
    finally:
        out = process.communicate(timeout=60)[0]
    assert (process.returncode, out[0]) == (130, "{")
    assert shown.rfind(b"\x1b[?25h") > shown.rfind(b"\x1b[?25l") >= 0
