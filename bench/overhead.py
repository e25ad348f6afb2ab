"""What surrounds training, against its targets: overhead, memory, start-up, and surviving kills.

python bench/overhead.py [overhead] [folder] [startup] [memory] [kills]
"""

import argparse
import csv
import json
import os
import pty
import random
import resource
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path

import puffer

SCRIPT = Path(__file__).resolve().parent.parent / "puffer"
COMMAND = [sys.executable, "-m", "puffer"]
TIMES = ("seconds", "steps_per_second", "env_seconds", "learn_seconds")
TIMED_RUN = """
import json, sys, time, puffer
train, began = puffer.train, time.perf_counter()
run = train("cartpole", eval_episodes=0, **json.loads(sys.argv[1]))
print(json.dumps([run.steps, run.seconds, time.perf_counter() - began]))
"""


def report(name: str, value: str, target: str, met: bool) -> bool:
    print(f"{name:<44}{value:>22}   {target:<18}{'ok' if met else 'MISSED'}", flush=True)
    return met


def on_terminal(settings: dict) -> tuple[float, float, float]:
    """(steps, seconds in rollouts and updates, seconds in all), with a terminal to draw on."""
    ours, theirs = pty.openpty()

    def drain() -> None:
        try:
            while os.read(ours, 65536):
                pass
        except OSError:
            pass

    reader = threading.Thread(target=drain)
    reader.start()
    try:
        command = [sys.executable, "-c", TIMED_RUN, json.dumps(settings)]
        out = subprocess.check_output(command, stderr=theirs, env=os.environ | {"TERM": "xterm"})
    finally:
        os.close(theirs)
        reader.join()
        os.close(ours)
    return tuple(json.loads(out))


def overhead(arguments: argparse.Namespace) -> bool:
    """On cartpole, whose updates are the shortest of any env's."""
    steps, seconds, _ = on_terminal({"out": False, "total_timesteps": 3_000_000})
    length = {"total_timesteps": round(steps / seconds * arguments.seconds)}
    bare, full = [], []
    for _ in range(arguments.rounds):
        bare.append(on_terminal(length | {"out": False}))
        full.append(on_terminal(length | {"dashboard": True}))
    # Two runs differ by more than the target, so the verdict rests on shares within each run.
    outside = [statistics.median(1 - run[1] / run[2] for run in runs) for runs in (bare, full)]
    rates = [statistics.median(run[0] / run[2] for run in runs) for runs in (bare, full)]
    print(f"steps/s by the clock: {rates[0]:.4g} bare, {rates[1]:.4g} with everything")
    print(f"time outside rollouts and updates: {outside[0]:.2%} bare, {outside[1]:.2%} with it")
    cost = outside[1] - outside[0]
    return report("dashboard, log and checkpoints", f"{cost:.2%}", "under 3%", cost < 0.03)


def folder(_: argparse.Namespace) -> bool:
    def took(out: bool | None) -> float:
        began = time.perf_counter()
        run = puffer.train("cartpole", out=out, eval_episodes=0)
        return time.perf_counter() - began - run.seconds

    cost = statistics.median(took(None) - took(False) for _ in range(21)) * 1000
    return report("the folder of a cartpole run", f"{cost:.1f} ms", "under 5 ms", cost < 5)


def startup(arguments: argparse.Namespace) -> bool:
    results, program = [], COMMAND if arguments.module else [SCRIPT]
    for words, limit in (("--help", 0.3), ("list", 0.3), ("train cartpole", 1.0)):
        times, peak = [], 0
        for _ in range(7):
            began = time.perf_counter()
            process = subprocess.Popen([*program, *words.split()], stdout=subprocess.DEVNULL)
            _, status, usage = os.wait4(process.pid, 0)
            times.append(time.perf_counter() - began)
            process.returncode, peak = status, usage.ru_maxrss
            assert status == 0, f"puffer {words} failed"
        seconds = statistics.median(times)
        value = f"{seconds:.3f} s, {peak / 1024:.0f} MB"
        results.append(report(f"puffer {words}", value, f"under {limit} s", seconds < limit))
    return all(results)


def memory(arguments: argparse.Namespace) -> bool:
    total, resident = arguments.steps, {}

    def note(progress) -> None:
        for mark in (total // 10, total):
            if progress.steps >= mark and mark not in resident:
                pages = int(Path("/proc/self/statm").read_text().split()[1])
                resident[mark] = pages * resource.getpagesize() / 2**20

    run = puffer.train("cartpole", total_timesteps=total, callbacks=note, dashboard=True)
    early, late = resident.values()
    name, value = f"memory from {total // 10:,} to {total:,} steps", f"{early:.1f} to {late:.1f} MB"
    is_flat = report(name, value, "flat", late - early < 2)
    size = (run.folder / "metrics.csv").stat().st_size / 2**20
    return report("its log", f"{size:.2f} MB", "under 1 MB", size < 1) and is_flat


def kills(_: argparse.Namespace) -> bool:
    """A checkpoint follows every update, so most kills land within a save."""
    clock, saved, killed = random.Random(0), Path("killed/checkpoint.safetensors"), 0
    words = ["cartpole", "--out=killed", "--train.total-timesteps=1e12", "--threads=1"]
    words += ["--train.checkpoint-interval=1", "--train.log-interval=1"]
    for _ in range(50):
        with subprocess.Popen([*COMMAND, "train", *words], stderr=subprocess.DEVNULL) as process:
            before = saved.exists() and saved.stat().st_mtime_ns
            if before and clock.random() < 0.2:
                time.sleep(clock.uniform(0, 0.4))  # while it resumes
            else:
                while process.poll() is None and before == (
                    saved.exists() and saved.stat().st_mtime_ns
                ):
                    time.sleep(0.002)
                time.sleep(clock.uniform(0, 0.1))
            process.kill()
            killed += process.wait() == -9
        words = ["--resume=killed"]
    resumed = puffer.train(resume="killed", callbacks=lambda _: True)
    whole = puffer.train(
        "cartpole",
        config="killed/config.toml",
        checkpoint_interval=0,
        callbacks=lambda progress: progress.steps >= resumed.steps,
    )
    same = killed == 50 and _outcome(resumed) == _outcome(whole)
    return report("SIGKILLs, then the unbroken run's state and log", str(killed), "50", same)


def _outcome(run) -> tuple:
    from safetensors.numpy import load_file

    with (run.folder / "metrics.csv").open() as file:
        rows = [[v for k, v in row.items() if k not in TIMES] for row in csv.DictReader(file)]
    return rows, {name: array.tobytes() for name, array in load_file(run.checkpoint).items()}


def main() -> int:
    parts = {part.__name__: part for part in (startup, overhead, folder, memory, kills)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"some of: {', '.join(parts)}")
    parser.add_argument("--seconds", type=float, default=10, help="of each run in overhead")
    parser.add_argument("--rounds", type=int, default=3, help="pairs of runs in overhead")
    parser.add_argument("--steps", type=int, default=10**9, help="of the run in memory")
    parser.add_argument("--module", action="store_true", help="time python -m puffer, not ./puffer")
    arguments = parser.parse_args()
    if unknown := set(arguments.parts) - parts.keys():
        parser.error(f"unknown part {unknown.pop()}")
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        results = [parts[name](arguments) for name in arguments.parts or parts]
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
