"""Trials a minute in a sweep of cartpole: the whole command, from start-up to the plot.

Usage: python bench/sweep.py. Exits with 1 if the target, which is for 2 cores, is missed.
"""

import json
import subprocess
import sys
import tempfile
import time

TRIALS, TARGET = 200, 200

with tempfile.TemporaryDirectory() as folder:
    command = [sys.executable, "-m", "puffer", "sweep", "cartpole", "--trials", str(TRIALS)]
    began = time.perf_counter()
    done = subprocess.run([*command, "--out", folder, "--json"], capture_output=True, text=True)
    rate = TRIALS * 60 / (time.perf_counter() - began)
if done.returncode:
    sys.exit(done.stderr)
summary = json.loads(done.stdout)
print(f"{summary['trials']} trials: {summary['pruned']} pruned, {summary['failed']} failed")
print(f"{rate:.0f} trials a minute   target {TARGET}   {'ok' if rate >= TARGET else 'MISSED'}")
sys.exit(rate < TARGET)
