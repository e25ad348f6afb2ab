"""A core's peak FLOP/s, from peak.c compiled as the learner's kernels are."""

import ctypes
import subprocess
import tempfile
from functools import partial
from pathlib import Path

from bench.hardware import instruction_set
from puffer.ocean.compile import ISA_FLAGS, KERNEL_FLAGS, compiler
from puffer.vector.measure import Timer, timer


def peak_timer() -> Timer:
    flags = [*KERNEL_FLAGS, *ISA_FLAGS[instruction_set()], "-shared"]
    with tempfile.TemporaryDirectory() as folder:
        source, library = Path(__file__).with_suffix(".c"), Path(folder, "peak.so")
        subprocess.run([*compiler(), *flags, source, "-o", library], check=True)
        multiply_add = ctypes.CDLL(str(library)).multiply_add
    multiply_add.argtypes, multiply_add.restype = [ctypes.c_long], ctypes.c_long
    return timer(partial(multiply_add, 200_000))
