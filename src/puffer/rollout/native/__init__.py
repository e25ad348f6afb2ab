"""Rollouts in C: the collector, a behaviour and a buffer."""
