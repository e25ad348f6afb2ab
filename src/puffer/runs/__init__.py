"""A run's progress, and what it keeps on disk."""
