"""Measures Puffer beside its peers, and rewrites those sections' blocks of docs/performance.md."""

import argparse
import multiprocessing
import shutil
import sys
import time
import traceback
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from bench import ROOT
from bench.effort import Effort
from bench.report import page
from bench.sections import SECTIONS, measure

PAGE = ROOT / "docs" / "performance.md"


def parse(words: list[str] | None) -> argparse.Namespace:
    listing = "\n".join(
        f"  {name:16}{'' if section.default else '(only when named) '}{section.help}"
        for name, section in SECTIONS.items()
    )
    parser = argparse.ArgumentParser(
        "bench/run",
        description=__doc__,
        epilog=f"sections:\n{listing}",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    usual = [name for name, section in SECTIONS.items() if section.default]
    parser.add_argument("sections", nargs="*", metavar="SECTION", default=usual)
    parser.add_argument("--quick", action="store_true", help="tiny runs; prints unless --output")
    parser.add_argument("--seeds", type=int, metavar="N", help="for each time to score")
    parser.add_argument(
        "--output", type=Path, metavar="FILE", help="write to this page; a new one starts as a copy"
    )
    arguments = parser.parse_args(words)
    if unknown := [name for name in arguments.sections if name not in SECTIONS]:
        parser.error(f"unknown section {unknown[0]}; choose from {', '.join(SECTIONS)}")
    if arguments.seeds is not None and arguments.seeds < 1:
        parser.error(f"--seeds must be at least 1, not {arguments.seeds}")
    if arguments.output is None and not arguments.quick:
        arguments.output = PAGE
    if output := arguments.output:
        try:
            if not output.exists():
                output.parent.mkdir(parents=True, exist_ok=True)
                shutil.copy(PAGE, output)
            for name in arguments.sections:  # now, and not after minutes of measuring
                page.locate(output.read_text("utf-8"), name)
        except (OSError, ValueError) as error:
            parser.error(f"cannot write to {output}: {error}")
    return arguments


def main(words: list[str] | None = None) -> int:
    arguments = parse(words)
    effort, failed = Effort(arguments.quick, arguments.seeds), []
    for name in arguments.sections:
        print(f"== {name}", file=sys.stderr, flush=True)
        began = time.perf_counter()
        try:
            # A process each, so that no section inherits another's threads, imports or memory.
            with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
                block = pool.submit(measure, name, effort).result()
        except Exception:
            traceback.print_exc()
            failed.append(name)
            continue
        print(f"{block.text}\n{block.remark}\n", flush=True)
        if arguments.output:
            page.write(arguments.output, name, block)
        print(f"== {name} took {time.perf_counter() - began:.0f} s", file=sys.stderr)
    if failed:
        print(f"error: {', '.join(failed)} failed, so the page keeps what it had", file=sys.stderr)
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
