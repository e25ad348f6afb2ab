"""Measures Puffer beside its peers and writes docs/performance.md. `bench/run` is the command."""
