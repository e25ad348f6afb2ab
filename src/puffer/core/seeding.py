"""One seed for each env, from what a caller passes as `seed`."""

import secrets
from typing import Any

import numpy as np

from puffer.errors import InvalidValue, checked_int

MAX_SEED = 2**64 - 1
_GOLDEN = 0x9E3779B97F4A7C15  # 2^64 over the golden ratio


def fresh_seed() -> int:
    """A seed from the operating system's entropy."""
    return secrets.randbits(64)


def env_seeds(seed: Any, num_envs: int, bits: int) -> np.ndarray:
    """uint64 seeds, one an env: a sequence as it is, or derived from an integer.

    Derived seeds are below 2**bits, and env i's depends on `seed` and i alone. Each `seed` owns
    a run of consecutive numbers, placed by the golden ratio so that nearby seeds' runs are as far
    apart as they can be. A bijection then scrambles them, for envs that use a seed unhashed.
    """
    if isinstance(seed, list | tuple | range) or (isinstance(seed, np.ndarray) and seed.ndim):
        if len(seed) != num_envs:
            raise InvalidValue(f"seed has {len(seed)} entries, but there are {num_envs} envs")
        return np.array([checked_int("seed", one, 0, MAX_SEED) for one in seed], np.uint64)
    start = (checked_int("seed", seed, 0, MAX_SEED) * _GOLDEN & MAX_SEED) >> (64 - bits)
    mask, half = np.uint64(2**bits - 1), np.uint64(bits // 2)
    seeds = (np.arange(num_envs, dtype=np.uint64) + np.uint64(start)) & mask
    for odd in (0xBF58476D1CE4E5B9, 0x94D049BB133111EB):
        seeds = (seeds * np.uint64(odd) + np.uint64(1)) & mask
        seeds ^= seeds >> half
    return seeds
