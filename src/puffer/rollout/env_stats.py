"""Times a learner's calls to its envs, and averages the numbers in their infos."""

import itertools
import math
import time
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from puffer.core.engine import Engine, Infos, Ready, sampling_stride
from puffer.core.lazy_infos import with_last_infos
from puffer.util.text import printable

_NUMBERS = (int, float, np.integer, np.floating, np.bool_)
_NOT_MEASURES = ("env_id", "agent_id", "final_info")
_MOST_KEYS = 48
_LONGEST_NAME = 128
_DEEPEST = 3

InfoSums = dict[str, tuple[float, float]]  # by name: the sum of an info's values, and their count


class EnvStats:
    """Stands between a learner and its envs. Every episode's last info counts, as `final.KEY`."""

    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._seconds = 0.0
        self._sums: dict[tuple[str, Any], list[float]] = {}  # (prefix, key): [sum, count]
        self._names: dict[tuple[str, Any], str] = {}
        self._seen, self._stride = 0, 1

    def step(self, actions: Any) -> Ready:
        """`send` and then `recv`."""
        began = time.perf_counter()
        self._engine.send(actions)
        ready = self._engine.recv()
        self._seconds += time.perf_counter() - began
        self.count(ready.infos)
        return ready

    def count(self, infos: Infos) -> None:
        if infos:
            for info in infos[-self._seen % self._stride :: self._stride]:
                self._add("", info, _DEEPEST)
            for info in with_last_infos(infos):
                if isinstance(info["final_info"], Mapping):
                    self._add("final.", info["final_info"], _DEEPEST)
            self._seen += len(infos)

    def take(self) -> tuple[float, dict[str, float]]:
        """Since the last call: the seconds spent in the envs, and each info's mean."""
        seconds, sums = self.take_sums()
        return seconds, mean_infos([sums])

    def take_sums(self) -> tuple[float, InfoSums]:
        sums = {}
        for key, entry in self._sums.items():
            if entry[1]:
                sums[self._names[key]] = entry[0], entry[1]
                entry[:] = 0.0, 0
        stride = sampling_stride(self._seen, self._engine.batch.num_rows)
        seconds, self._seconds, self._seen, self._stride = self._seconds, 0.0, 0, stride
        return seconds, sums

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
                    self._names[prefix, key] = self._new_name(f"{prefix}{key}")
                if entry and _is_finite(value):
                    entry[0] += float(value)
                    entry[1] += 1
            elif isinstance(value, dict) and depth:
                self._add(f"{prefix}{key}.", value, depth - 1)

    def _new_name(self, text: str) -> str:
        """A printable name of bounded length. Keys that read alike, such as 1 and "1", differ."""
        stem, half = printable(text), _LONGEST_NAME // 2
        if len(stem) > _LONGEST_NAME:
            stem = f"{stem[: half - 3]}...{stem[-half:]}"
        candidates = (f"{stem} ({number})" if number > 1 else stem for number in itertools.count(1))
        return next(name for name in candidates if name not in self._names.values())


def mean_infos(parts: Iterable[InfoSums]) -> dict[str, float]:
    """Each info's mean over several workers' envs."""
    sums: InfoSums = {}
    for part in parts:
        for name, (total, count) in part.items():
            if name in sums or len(sums) < _MOST_KEYS:
                before = sums.get(name, (0.0, 0))
                sums[name] = before[0] + total, before[1] + count
    return {name: total / count for name, (total, count) in sums.items()}


def _is_finite(value: Any) -> bool:
    return value.bit_length() < 1000 if isinstance(value, int) else math.isfinite(value)
