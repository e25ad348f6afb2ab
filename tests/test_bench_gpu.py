"""bench/gpu.sh, with made-up stages. `--rehearse` runs the real ones."""

import os
import subprocess
import sys
from pathlib import Path

from bench.gpu.__main__ import Stage, run_all

ROOT = Path(__file__).resolve().parent.parent


def stage(title, code, seconds=60, is_vital=False):
    return Stage(title, ["-c", code], seconds, is_vital)


def test_the_report_has_every_stage_up_to_a_vital_failure(tmp_path):
    chosen = [
        stage("Bad", "raise SystemExit('the reason')"),
        stage("Slow", "import time; time.sleep(60)", seconds=0.2),
        stage("Good", "print('a figure')"),
        stage("Vital", "1 / 0", is_vital=True),
        stage("Never", "pass"),
    ]
    report = tmp_path / "new" / "report.md"
    assert not run_all(chosen, "Title", report)
    text = report.read_text()
    outcomes = [line[3:].partition(",")[0] for line in text.splitlines() if line.startswith("## ")]
    assert outcomes == ["Bad: failed", "Slow: ran out of time", "Good: passed", "Vital: failed"]
    assert "the reason" in text and "a figure" in text
    assert run_all(chosen[2:3], "Title", report)


def test_all_that_is_lacking_is_named_before_the_build_and_pythonpath_counts(tmp_path):
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", tmp_path / "bare"], check=True)
    for name, version, needs in ("numpy", "1.26", ""), ("torch", "2.11+cu130", "Requires-Dist: x"):
        (folder := tmp_path / f"{name}-{version}.dist-info").mkdir()
        (folder / "METADATA").write_text(f"Name: {name}\nVersion: {version}\n{needs}")
    env = os.environ | {"PYTHON": str(tmp_path / "bare/bin/python"), "PYTHONPATH": str(tmp_path)}
    said = subprocess.run([ROOT / "bench/gpu.sh"], env=env, capture_output=True, text=True)
    lacking = said.stderr.partition(" lacks ")[2].partition(". All but")[0]
    assert said.returncode == 2 and not said.stdout and "torch" not in lacking
    assert "numpy>=2.0 (it has 1.26)" in lacking and "cuda-core>=1.0" in lacking
