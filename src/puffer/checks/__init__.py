"""Finds what is wrong with an env, and how fast it steps."""
