"""Times a learner's calls to its envs, and averages the numbers in their infos."""

import math
import time
from collections.abc import Mapping
from typing import Any

import numpy as np

from puffer.base import Received, VecEnv
from puffer.training.support.text import printable

_NUMBERS = (int, float, np.integer, np.floating, np.bool_)
_NOT_MEASURES = ("env_id", "agent_id", "final_info")
_MOST_KEYS = 48
_LONGEST_KEY = 64
_DEEPEST = 3
_SAMPLES = 128  # infos read in a rollout; reading all would slow a fast env


class Meter:
    """Stands between a learner and its envs. Every episode's last info counts, as `final.KEY`."""

    def __init__(self, envs: VecEnv) -> None:
        self._envs = envs
        self._seconds = 0.0
        self._sums: dict[tuple[str, Any], list[float]] = {}  # (prefix, key): [sum, count]
        self._seen, self._stride = 0, 1

    def send(self, actions: Any) -> None:
        began = time.perf_counter()
        self._envs.send(actions)
        self._seconds += time.perf_counter() - began

    def recv(self) -> Received:
        began = time.perf_counter()
        received = self._envs.recv()
        self._seconds += time.perf_counter() - began
        if infos := received[4]:
            for info in infos[-self._seen % self._stride :: self._stride]:
                self._add("", info, _DEEPEST)
            for info in infos:
                if "final_info" in info and isinstance(info["final_info"], Mapping):
                    self._add("final.", info["final_info"], _DEEPEST)
            self._seen += len(infos)
        return received

    def take(self) -> tuple[float, dict[str, float]]:
        """Since the last call: the seconds spent in the envs, and each info's mean."""
        means = {}
        for (prefix, key), entry in self._sums.items():
            if entry[1]:
                means[printable(f"{prefix}{key}")[:_LONGEST_KEY]] = entry[0] / entry[1]
                entry[:] = 0.0, 0
        stride = self._seen // _SAMPLES + 1
        while math.gcd(stride, self._envs.num_agents) > 1:  # or some rows would never be read
            stride += 1
        seconds, self._seconds, self._seen, self._stride = self._seconds, 0.0, 0, stride
        return seconds, means

    def _add(self, prefix: str, info: Mapping[Any, Any], depth: int) -> None:
        for key, value in info.items():
            if key in _NOT_MEASURES:
                continue
            if isinstance(value, np.ndarray) and value.size == 1:
                value = value.item()
            if isinstance(value, _NUMBERS):
                entry = self._sums.get((prefix, key))
                if entry is None and len(self._sums) < _MOST_KEYS:
                    entry = self._sums[prefix, key] = [0.0, 0]
                if entry and _is_finite(value):
                    entry[0] += float(value)
                    entry[1] += 1
            elif isinstance(value, dict) and depth:
                self._add(f"{prefix}{key}.", value, depth - 1)


def _is_finite(value: Any) -> bool:
    return value.bit_length() < 1000 if isinstance(value, int) else math.isfinite(value)
