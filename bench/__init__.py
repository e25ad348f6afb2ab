"""Measures Puffer beside its peers and writes docs/performance.md. `bench/run` is the command."""

from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
