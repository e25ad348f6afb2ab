"""Makes envs of any kind, on any backend."""

from puffer.vector.factory import make

__all__ = ["make"]
