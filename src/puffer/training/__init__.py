"""Whole runs: `train`, `evaluate` and `load`."""
