"""Plays a rollout: with envs on the device as one graph, or with envs on the host step by step."""

from itertools import pairwise
from types import SimpleNamespace
from typing import Any

import numpy as np
import torch

from puffer.base import VecEnv
from puffer.training.learning.meter import Meter
from puffer.training.torch_learner import gpu
from puffer.training.torch_learner.rollout import Buffers, Place

Measures = tuple[float | None, dict[str, float]]  # a Rollout's `env_seconds` and `infos`
_EVERY_ROW = slice(None)
_TO_ACT = ("observations", "masks", "action_masks")
_TO_RECORD = ("rewards", "terminals", "truncations", "episode_returns", "episode_lengths")


class DeviceCollector:
    """For envs whose arrays are tensors, and whose step only queues kernels."""

    def __init__(self, envs: Any, buffers: Buffers, seed: Any) -> None:
        self._envs, self._buffers = envs, buffers
        self._play = gpu.Graphed("the rollout", self._steps, buffers.device)
        envs.reset(seed)

    def pending(self) -> Any:
        """The rows that await actions, as tensors on the device."""
        return self._envs._batch

    def play(self) -> Measures:
        self._envs._require_ready("train")
        self._play()
        self._envs._raise_if_bad_action()
        return None, {}

    def _steps(self) -> None:
        buffers, batch = self._buffers, self._envs._batch
        for slot in range(1, buffers.horizon + 1):
            place = slot, _EVERY_ROW
            self._envs._advance(buffers.act(place, batch).reshape(batch.actions.shape), None)
            # Skipping this when nothing is truncated would take a read by the host.
            cut = batch.truncations & ~batch.terminals
            buffers.value_truncated(place, batch.final_observations, cut)
            buffers.record(place, batch)
        buffers.bootstrap(place, batch)


class HostCollector:
    """Each row fills its own slots, and the rollout ends when one is due to act but has no more.

    A CPU reads the slab in place if every env steps at once. Otherwise each batch is copied to
    buffers that never move, and its place is a pair of index tensors.
    """

    def __init__(self, envs: VecEnv, buffers: Buffers, seed: Any) -> None:
        self._envs, self._buffers, self._meter = envs, buffers, Meter(envs)
        device, batch = buffers.device, envs._batch
        self._slab = {
            name: torch.from_numpy(getattr(batch, name))
            for name in (*_TO_ACT, *_TO_RECORD)
            if getattr(batch, name) is not None
        }
        self._in_place = device.type == "cpu" and envs.batch_size == envs.num_envs
        count = envs.batch_size * envs.agents_per_env
        staged = {
            name: array
            if self._in_place
            else array.new_zeros((count, *array.shape[1:]), device=device)
            for name, array in self._slab.items()
        }
        self._batch = SimpleNamespace(**{"action_masks": None} | staged)
        self._indices = torch.zeros((2, count), dtype=torch.int64, device=device)
        self._place: Place = (self._indices[0], self._indices[1])
        self._slots = np.zeros(envs.num_agents, np.int64)  # each row's latest
        self._act = gpu.Graphed("the policy's step", self._choose_actions, device)
        self._record = gpu.Graphed("the recording of a step", self._record_results, device)
        gpu.page_lock(batch, device)
        envs.async_reset(seed)
        self._rows = envs.recv()[5]

    def pending(self) -> Any:
        """The rows that await actions, as tensors on the device."""
        self._upload(_TO_ACT)
        return self._batch

    def play(self) -> Measures:
        envs, slots = self._envs, self._slots
        slots[:] = 0
        self.pending()
        while slots[self._rows].max() < self._buffers.horizon:
            slots[self._rows] += 1
            self._point()
            self._act()
            # This waits for the copies from the slab, which the envs are about to rewrite.
            actions = gpu.fetch(self._actions)
            self._meter.send(actions.reshape(len(actions), *envs._batch.spec.action_shape))
            self._receive()
        self._buffers.bootstrap(self._place, self._batch)
        return self._meter.take()

    def _receive(self) -> None:
        buffers, batch = self._buffers, self._envs._batch
        infos, self._rows = self._meter.recv()[4:6]
        self._upload(_TO_ACT + _TO_RECORD)
        self._point()
        cut = self._rows[(batch.truncations & ~batch.terminals)[self._rows]]
        if lost := [info["agent_id"] for info in infos if info.get("worker_restarted")]:
            buffers.data["dropped"][self._place_of(np.array(lost))] = True
        if len(cut):
            final = torch.from_numpy(batch.final_observations[cut]).to(buffers.device)
            every = torch.ones(len(cut), dtype=torch.bool, device=buffers.device)
            buffers.value_truncated(self._place_of(cut), final, every)
        self._record()

    def _choose_actions(self) -> None:
        self._actions = self._buffers.act(self._place, self._batch)  # a graph's result never moves

    def _record_results(self) -> None:
        self._buffers.record(self._place, self._batch)

    def _point(self) -> None:
        if self._in_place:
            self._place = int(self._slots[0]), _EVERY_ROW
        else:
            self._indices.copy_(torch.from_numpy(np.stack([self._slots[self._rows], self._rows])))

    def _place_of(self, rows: np.ndarray) -> Place:
        indices = torch.from_numpy(np.stack([self._slots[rows], rows])).to(self._buffers.device)
        return indices[0], indices[1]

    def _upload(self, names: tuple[str, ...]) -> None:
        if self._in_place:
            return
        rows = self._rows
        edges = [0, *(np.flatnonzero(np.diff(rows) != 1) + 1).tolist(), len(rows)]
        for start, stop in pairwise(edges):
            for name in self._slab.keys() & names:
                run = self._slab[name][rows[start] : rows[start] + stop - start]
                getattr(self._batch, name)[start:stop].copy_(run, non_blocking=True)
