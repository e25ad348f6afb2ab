"""Makes envs of any kind, on any backend."""

from puffer.vector.factory import make
from puffer.vector.multiprocessing import Multiprocessing
from puffer.vector.ray.backend import Ray
from puffer.vector.serial import Serial
from puffer.vector.tune import autotune

__all__ = ["Multiprocessing", "Ray", "Serial", "autotune", "make"]
