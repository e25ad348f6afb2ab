"""Times a learner's calls to its envs, and averages their metrics and their infos' numbers."""

import itertools
import math
import time
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from puffer.core.batch import Batch
from puffer.core.engine import Engine, Infos, NativeEnv, Ready, sampling_stride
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
        self._metrics = engine.batch.spec.metrics
        self._metric_sums = np.zeros(len(self._metrics) + 1)  # and last, the count of episodes

    def step(self, actions: Any) -> Ready:
        """`send` and then `recv`."""
        began = time.perf_counter()
        self._engine.send(actions)
        ready = self._engine.recv()
        self._seconds += time.perf_counter() - began
        self.count(ready.infos)
        if (table := self._engine.batch.episode_metrics) is not None:
            ended = table[ended_envs(self._engine.batch, ready)]
            self._metric_sums += [*ended.sum(0, np.float64), len(ended)]
        return ready

    def take_from(self, native: NativeEnv) -> None:
        """Count the metrics of the episodes that have ended while C stepped the envs."""
        if native.metric_sums is not None:
            self._metric_sums += native.metric_sums.sum(0)
            native.metric_sums[:] = 0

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
        sums = metric_sums(self._metrics, self._metric_sums.tolist())
        self._metric_sums[:] = 0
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


def ended_envs(batch: Batch, ready: Ready) -> np.ndarray:
    """After a step: those of the ready envs that have played an episode to its end."""
    envs = ready.rows[:: batch.spec.agents] // batch.spec.agents
    envs = envs[batch.env_resets[envs]]
    return np.setdiff1d(envs, ready.lost // batch.spec.agents) if len(ready.lost) else envs


def metric_sums(names: Sequence[str], totals: Sequence[float]) -> InfoSums:
    """`totals` has a sum for each name, and then the count of episodes."""
    *sums, count = totals
    pairs = zip(names, sums, strict=True)
    return {name: (total, count) for name, total in pairs if count and math.isfinite(total)}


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
