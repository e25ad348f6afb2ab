"""Shows a run's numbers: on a terminal, in a tracker, or as curves."""
