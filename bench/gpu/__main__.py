"""Builds Puffer, tests and times it on a GPU, and writes one report. It uses no network."""

import argparse
import os
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

from bench import ROOT
from bench.gpu import wheels

SECONDS = 465  # for all the stages
TESTS = ["tests/ocean/test_cuda.py", "tests/algorithms/ppo/test_torch_gpu.py"]


class Stage(NamedTuple):
    title: str
    arguments: list[str]  # of Python
    seconds: float  # at most
    is_vital: bool = False  # nothing after it can run if it fails


def stages(rehearse: bool) -> list[Stage]:
    finds_gpu = (
        "import sys, torch; sys.exit(not torch.cuda.is_available() and 'torch finds no GPU')"
    )
    tests = ["-m", "pytest", "-v", "--tb=short", "--timeout=60", "-p", "no:cacheprovider", *TESTS]
    return [
        *([] if rehearse else [Stage("A GPU", ["-c", finds_gpu], 60, is_vital=True)]),
        Stage("Build", ["setup.py", "--quiet", "build_ext", "--inplace"], 300, is_vital=True),
        Stage("Machine", ["-m", "puffer", "doctor"], 30),
        Stage("Tests", [*tests, "-m", "not gpu" if rehearse else "gpu"], 170),
        Stage("Timings", ["-m", "bench.gpu.timings", "cpu" if rehearse else "cuda"], 200),
    ]


def run_stage(stage: Stage, seconds: float) -> tuple[str, str]:
    """How it ended, and what it printed."""
    with tempfile.TemporaryFile() as output:
        command = [sys.executable, "-u", *stage.arguments]
        child = subprocess.Popen(command, cwd=ROOT, stdout=output, stderr=output, process_group=0)
        try:
            outcome = "failed" if child.wait(seconds) else "passed"
        except subprocess.TimeoutExpired:
            outcome = "ran out of time"
        finally:
            if child.returncode is None:
                os.killpg(child.pid, signal.SIGKILL)
                child.wait()
        output.seek(0)
        return outcome, output.read().decode(errors="replace").strip()


def run_all(chosen: list[Stage], title: str, report: Path) -> bool:
    """Whether all passed. The report is whole after each stage."""
    deadline, text, outcomes = time.monotonic() + SECONDS, f"# {title}\n", []
    report.parent.mkdir(parents=True, exist_ok=True)
    for stage in chosen:
        began = time.monotonic()
        outcome, printed = run_stage(stage, min(stage.seconds, deadline - began))
        section = f"\n## {stage.title}: {outcome}, {time.monotonic() - began:.0f} s\n"
        section += f"\n````text\n{printed}\n````\n" if printed else ""
        print(section, end="", flush=True)
        report.write_text(text := text + section, "utf-8")
        outcomes.append(f"{stage.title}: {outcome}")
        if stage.is_vital and outcome != "passed":
            break
    print(f"\n{'; '.join(outcomes)}. The report is {report}")
    return all(each.endswith("passed") for each in outcomes)


def main() -> int:
    parser = argparse.ArgumentParser(prog="bench/gpu.sh", description=__doc__)
    mode = parser.add_mutually_exclusive_group()
    mode.add_argument(
        "--pack",
        nargs="?",
        const="3.12",
        metavar="PYTHON",
        help="only download the wheels for a machine with this version of Python (3.12)",
    )
    mode.add_argument("--rehearse", action="store_true", help="run all that needs no GPU")
    default = ROOT / "build" / "gpu-report.md"
    parser.add_argument("--report", type=Path, default=default, help="where to write it")
    arguments = parser.parse_args()
    if arguments.pack:
        if not all(map(str.isdigit, parts := arguments.pack.split("."))) or len(parts) != 2:
            parser.error(f"--pack takes a version such as 3.12, not {arguments.pack!r}")
        size = wheels.pack(arguments.pack)
        print(f"{size / 1e6:.1f} MB in {wheels.FOLDER}; take that folder with the checkout")
        return 0
    with tempfile.TemporaryDirectory(prefix="puffer-wheels-") as unpacked:
        wheels.unpack(Path(unpacked))
        given = os.environ.get("PYTHONPATH", str(ROOT / "src")).split(os.pathsep)
        os.environ["PYTHONPATH"] = os.pathsep.join([*given, unpacked])
        sys.path[:0] = [*given, unpacked]
        if lacking := wheels.lacking(needs_gpu=not arguments.rehearse):
            version = "{}.{}".format(*sys.version_info)
            parser.exit(
                2,
                f"error: {sys.executable} lacks {', '.join(lacking)}. All but NumPy, torch and "
                f"CUDA's packages come from `bench/gpu.sh --pack {version}`, run where there is a "
                "network\n",
            )
        title = "A rehearsal on the CPU" if arguments.rehearse else "Puffer on a GPU"
        return 0 if run_all(stages(arguments.rehearse), title, arguments.report) else 1


if __name__ == "__main__":
    sys.exit(main())
