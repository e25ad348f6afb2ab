"""Makes envs of any kind, on any backend."""

from puffer.vector.factory import make
from puffer.vector.multiprocessing import Multiprocessing
from puffer.vector.serial import Serial

__all__ = ["Multiprocessing", "Serial", "make"]
