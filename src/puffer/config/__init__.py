"""A run's settings: what there are, and how they are read and written."""
