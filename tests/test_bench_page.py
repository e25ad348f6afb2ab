"""How bench/run writes docs/performance.md. Nothing is measured here, and no peer is needed."""

import re

import pytest
from bench import __main__ as command
from bench.report import cells, page
from bench.report.chart import Chart
from bench.sections import SECTIONS
from PIL import Image

from puffer.vector.measure import Spread


def block(name, text):
    return f"<!-- bench/run {name} -->\n\n{text}\n\n<!-- end of {name} -->"


@pytest.fixture
def path(tmp_path):
    path = tmp_path / "page.md"
    path.write_text(f"µs\n{block('scores', 'old')}\nprose\n{block('scores_2', 'kept')}\n", "utf-8")
    return path


def test_a_block_is_replaced_and_all_else_is_left_alone(path):
    before = path.read_text("utf-8")
    for text in ("a first | table", r"new \1"):
        page.write(path, "scores", page.Block(text))
    assert path.read_text("utf-8") == before.replace("old", r"new \1")


def test_the_page_gets_no_column_of_targets(path):
    full = cells.table(["Env", "Target", "Speed", "In Y"], [["a", "1: met", "2", "3"], ["b"]])
    page.write(path, "scores", page.Block(f"{full}\n\nTarget", remark="Y was 9"))
    narrow = cells.table(["Env", "Speed"], [["a", "2"], ["b"]])
    assert block("scores", f"{narrow}\n\nTarget") in path.read_text("utf-8")
    text = command.PAGE.read_text("utf-8")
    assert page.for_readers(text) == text and not re.search(r"missed|\bY\b", text)


def test_a_chart_is_saved_where_its_block_links_to(path):
    chart = Chart("Steps a second")
    chart.add("an env", "Puffer", Spread(8, 9, 10))
    chart.add("an env", "EnvPool", Spread(1, 2, 3))
    page.write(path, "scores", page.Block("table", chart))
    (link,) = re.findall(r"!\[Steps a second\]\((.+)\)\n\ntable", path.read_text("utf-8"))
    with Image.open(path.parent / link) as image:
        assert image.format == "PNG"


@pytest.mark.parametrize(
    "text",
    [
        "no markers",
        "<!-- bench/run scores --> never closed",
        "<!-- end of scores --> <!-- bench/run scores -->",
        block("scores", "one") + block("scores", "two"),
    ],
)
def test_a_page_with_broken_markers_is_refused_and_left_as_it_was(path, text):
    path.write_text(text)
    with pytest.raises(ValueError, match="needs one <!-- bench/run scores -->"):
        page.write(path, "scores", page.Block("new"))
    assert path.read_text() == text


def test_the_real_page_has_one_block_for_each_section():
    text = command.PAGE.read_text("utf-8")
    assert sorted(re.findall(r"<!-- bench/run (\S+) -->", text)) == sorted(SECTIONS)
    assert all(text[slice(*page.locate(text, name))].strip() for name in SECTIONS)


def test_a_quick_run_writes_no_page_unless_it_is_given_one():
    assert command.parse([]).output == command.PAGE
    assert command.parse(["--quick"]).output is None


def test_only_a_miss_or_a_loss_is_bold():
    assert cells.at_least(1.85, 1.85) == "1.85: met"
    assert cells.at_least(1.84, 1.85) == "**1.85: missed**"
    assert cells.lead(1234) == "1,230x"
    assert cells.lead(0.5) == "**0.500x, a loss**"
