"""`puffer.export` and `puffer.plot`, and what a notebook shows."""

import base64
import io
import re
import sys
from types import SimpleNamespace

import pytest
from PIL import Image
from small_runs import train

import puffer
from puffer.cli import main


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    return train("cartpole", tmp_path_factory.mktemp("run"), updates=8, policy={"frame_stack": 2})


def test_the_functions_write_what_the_commands_do(run, tmp_path):
    assert main(["export", str(run.folder)]) == main(["plot", str(run.folder)]) == 0
    header = (run.folder / "policy.h").read_text()
    assert puffer.export(run.folder, tmp_path / "policy.h").read_text() == header
    for source in run, run.policy:
        text = puffer.export(source, str(tmp_path / "policy.h")).read_text()
        assert text.replace('ENV ""', 'ENV "cartpole"') == header
    for runs in run, [run.folder], str(run.folder):
        image = puffer.plot(runs, tmp_path / "plot.png").read_bytes()
        assert image == (run.folder / "plot.png").read_bytes()


def test_mistakes_are_named(run, tmp_path):
    for call, message in [
        (lambda: puffer.export(run, tmp_path / "a.pt"), r"\.onnx or \.h"),
        (lambda: puffer.export(run, tmp_path / "a.h", named_inputs=True), r"are for \.onnx"),
        (lambda: puffer.export(run, tmp_path / "a.h", team="prey"), "no team 'prey'"),
        (lambda: puffer.plot(run, tmp_path / "a.pdf"), r"\.png or \.svg"),
        (lambda: puffer.plot([], tmp_path / "a.png"), "at least one run"),
        (lambda: puffer.plot(train("cartpole"), tmp_path / "a.png"), "no log to plot"),
        (lambda: puffer.plot(run, tmp_path / "a.png", metric="entrop"), "did you mean entropy"),
    ]:
        with pytest.raises(ValueError, match=message):
            call()
    assert not list(tmp_path.iterdir())


def test_a_run_displays_its_curve_and_its_folder_stays_text(tmp_path):
    page = train("cartpole", tmp_path / "<b>", updates=8)._repr_html_()
    assert "512 steps of ppo" in page and "<b>" not in page and "&lt;b&gt;" in page
    assert Image.open(io.BytesIO(base64.b64decode(re.search(r"base64,([^\"]+)", page)[1]))).width


def test_a_notebook_gets_one_bar_that_fills(monkeypatch, capsys):
    shown = []

    def display(bundle, raw, display_id):
        shown.append([bundle])
        return SimpleNamespace(update=lambda bundle, raw: shown[-1].append(bundle))

    kernel = SimpleNamespace(get_ipython=lambda: SimpleNamespace(kernel=None))
    monkeypatch.setitem(sys.modules, "IPython", kernel)
    monkeypatch.setitem(sys.modules, "IPython.display", SimpleNamespace(display=display))
    train("cartpole"), train("cartpole", dashboard=False)
    ((first, *_, last),) = shown
    assert 'value="0.2500"' in first["text/html"] and 'value="1.0000"' in last["text/html"]
    assert not capsys.readouterr().err
