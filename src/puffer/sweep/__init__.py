"""Searches for good settings with Optuna, on local cores or a Ray cluster."""
