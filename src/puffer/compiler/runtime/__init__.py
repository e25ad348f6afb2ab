"""Runs a built program, and moves state between it and Python."""
