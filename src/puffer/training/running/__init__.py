"""Puts the parts together into whole runs."""
