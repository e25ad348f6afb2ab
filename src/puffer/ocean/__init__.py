"""Ocean: envs written in C, stepped a whole batch at a time."""

from puffer.ocean.catalog import names

__all__ = ["names"]
