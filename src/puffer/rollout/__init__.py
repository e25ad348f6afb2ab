"""Plays an engine: for a learner's buffer, or step by step for a score or a video."""
