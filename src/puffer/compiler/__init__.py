"""Translates the Python that an env runs into C that gives the same bytes."""
