"""Rewrites one generated block of a page, and leaves the rest of it alone."""

from dataclasses import dataclass
from pathlib import Path

from bench.report.chart import Chart


@dataclass(frozen=True)
class Block:
    text: str
    chart: Chart | None = None


def locate(page: str, name: str) -> tuple[int, int]:
    """Where the text between a block's two markers starts and stops."""
    opening, closing = f"<!-- bench/run {name} -->", f"<!-- end of {name} -->"
    start, stop = page.find(opening), page.find(closing)
    if page.count(opening) != 1 or page.count(closing) != 1 or stop < start:
        raise ValueError(f"the page needs one {opening} and then one {closing}")
    return start + len(opening), stop


def write(path: Path, name: str, block: Block) -> None:
    page = path.read_text("utf-8")
    start, stop = locate(page, name)
    text = block.text
    if block.chart:
        image = f"images/bench-{name}.png"
        (path.parent / "images").mkdir(exist_ok=True)
        block.chart.save(path.parent / image)
        text = f"![{block.chart.axis}]({image})\n\n{text}"
    path.write_text(f"{page[:start]}\n\n{text}\n\n{page[stop:]}", "utf-8")
