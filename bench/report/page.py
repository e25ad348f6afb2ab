"""Rewrites one generated block of a page, and leaves the rest of it alone."""

import re
from dataclasses import dataclass
from pathlib import Path

from bench.report.chart import Chart

_OUR_OWN = ("Target", "Allowed", "In Y")  # columns that the command prints, and the page does not


@dataclass(frozen=True)
class Block:
    text: str
    chart: Chart | None = None
    remark: str = ""  # for the command's output alone


def locate(page: str, name: str) -> tuple[int, int]:
    """Where the text between a block's two markers starts and stops."""
    opening, closing = f"<!-- bench/run {name} -->", f"<!-- end of {name} -->"
    start, stop = page.find(opening), page.find(closing)
    if page.count(opening) != 1 or page.count(closing) != 1 or stop < start:
        raise ValueError(f"the page needs one {opening} and then one {closing}")
    return start + len(opening), stop


def for_readers(text: str) -> str:
    """Without the columns that set figures against the project's targets."""

    def narrowed(table: re.Match[str]) -> str:
        rows = [line.split("|")[1:-1] for line in table[0].splitlines()]
        kept = [index for index, title in enumerate(rows[0]) if title.strip() not in _OUR_OWN]
        return "\n".join("|".join(["", *(row[index] for index in kept), ""]) for row in rows)

    return re.sub(r"(?m)^\|.*\|(\n\|.*\|)+$", narrowed, text)


def write(path: Path, name: str, block: Block) -> None:
    page = path.read_text("utf-8")
    start, stop = locate(page, name)
    text = for_readers(block.text)
    if block.chart:
        image = f"images/bench-{name}.png"
        (path.parent / "images").mkdir(exist_ok=True)
        block.chart.save(path.parent / image)
        text = f"![{block.chart.axis}]({image})\n\n{text}"
    path.write_text(f"{page[:start]}\n\n{text}\n\n{page[stop:]}", "utf-8")
