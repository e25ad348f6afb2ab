"""Y, the yardstick: the steps per second of Gymnasium's NumPy CartPole with 1024 envs.

It installs anywhere, so a target in Y holds on a faster or a slower machine. Targets are set for
AVX-512, and are halved on AVX2 and quartered on Arm or SSE2.
"""

import gymnasium

from bench.hardware import instruction_set
from puffer.checks.peers import gymnasium_vector
from puffer.vector.measure import Timer, timer

_SHARES = {"avx512": 1, "avx2": 0.5, "baseline": 0.25}  # as their vectors' widths


def yardstick() -> Timer:
    return timer(gymnasium_vector(gymnasium.make_vec("CartPole-v1", 1024, "vector_entry_point")))


def on_this_cpu(target: float) -> float:
    """A target in Y for AVX-512, as it applies to the instruction set in use."""
    return target * _SHARES[instruction_set()]
